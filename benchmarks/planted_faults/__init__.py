"""How many planted faults the derived tolerance catches, and whether honest code passes."""

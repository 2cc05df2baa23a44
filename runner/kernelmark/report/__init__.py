"""What a run found, and the report file."""

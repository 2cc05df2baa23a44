"""From a suite file to groups of cases."""

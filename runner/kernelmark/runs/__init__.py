"""A whole run: its plan, its groups, resuming and revisions."""

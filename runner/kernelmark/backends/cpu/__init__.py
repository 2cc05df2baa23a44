"""The host's own cores."""

"""Datasets, guards, and the judge of every result."""

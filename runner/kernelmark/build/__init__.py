"""Compiling users' source files."""

"""The other side of a comparison: a git revision, or an older executable."""

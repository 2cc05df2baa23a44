"""Where arrays live, and how a kernel is launched and timed there."""

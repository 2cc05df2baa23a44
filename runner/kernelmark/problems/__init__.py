"""Other people's problem sets, read as reference functions with candidates for kernels."""

"""The processes that run kernels and judge them."""

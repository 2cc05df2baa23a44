"""CUDA and HIP, with arrays from CuPy."""

"""Benchmarks of `bench eval` on a checkout of KernelBench."""

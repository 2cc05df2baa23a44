"""A run that is spread over several GPUs or machines."""

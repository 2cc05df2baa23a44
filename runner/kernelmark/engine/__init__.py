"""Running groups in workers: checking, sampling and surviving faults."""

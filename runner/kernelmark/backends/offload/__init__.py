"""OpenCL, SYCL and OpenMP target, whose memory no array library can see."""

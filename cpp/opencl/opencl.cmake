# OpenCL C is compiled for each device at run time, so it is installed as source.
file(GLOB opencl_sources CONFIGURE_DEPENDS cpp/opencl/*.cl cpp/ops/*/*.cl)
install(FILES ${opencl_sources} DESTINATION kernelmark/data/opencl)

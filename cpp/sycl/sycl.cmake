read_compiler_option(KERNELMARK_SYCL_CXX "A DPC++ compiler, such as icpx, and any flags")
if(NOT compiler)
  return()
endif()

# icpx defaults to fast maths and to 32-bit indices. Split, a kernel is compiled when first used.
add_device_library(sycl FLAGS -fsycl -ffp-model=precise -fno-sycl-id-queries-fit-in-int
                              -fsycl-device-code-split=per_kernel)
cmake_path(GET compiler PARENT_PATH programs)
cmake_path(REPLACE_FILENAME programs lib OUTPUT_VARIABLE libraries)
record_runtime_folder(sycl ${libraries})

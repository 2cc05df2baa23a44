read_compiler_option(KERNELMARK_OMP_CXX "GCC or Clang, with the flags that choose an offload target")
if(NOT compiler)
  return()
endif()

if(compiler_version MATCHES "clang")
  # Distributions keep libomptarget beside the compiler, off the loader's path.
  file(REAL_PATH ${compiler} program)
  cmake_path(GET program PARENT_PATH programs)
  add_device_library(omp FLAGS -fopenmp LINK_FLAGS -Wl,-rpath,${programs}/../lib -ldl)
else()
  set(flags -fopenmp -fcf-protection=none -fno-stack-protector)
  if(compiler_flags MATCHES "nvptx")
    # The default GPU, sm_30, is too old for current drivers. A lane's stack must hold an MX block,
    # yet stay well within the driver's 1 KiB.
    list(APPEND flags -foffload-options=nvptx-none=-misa=sm_80
                      -foffload-options=nvptx-none=-msoft-stack-reserve-local=256)
  endif()
  add_device_library(omp FLAGS ${flags} LINK_FLAGS -foffload-options=-lm -ldl)
endif()

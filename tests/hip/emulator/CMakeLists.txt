# The module `emulated_hip`. It needs Clang, and HIP 5.7's headers under ROCM_PATH.
cmake_minimum_required(VERSION 3.26)
project(emulated_hip LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

cmake_path(SET cpp NORMALIZE ${PROJECT_SOURCE_DIR}/../../../cpp)
include(${cpp}/ops/operations.cmake)
# Not hip*.cpp: libraries such as hipCUB need more of a GPU than is emulated.
collect_operations(emulator km::gpu gpu*.cu)
set(kernels ${cpp}/gpu/limit.cu ${operation_sources})
# Multiplies and adds are fused wherever they can be, as they are for the GPU.
set(as_device_code -include hip/hip_runtime.h -march=native -ffp-contract=fast
                   -fsanitize=alignment -fsanitize-trap=alignment -Wno-pass-failed)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${as_device_code}")

nanobind_add_module(emulated_hip NB_SUPPRESS_WARNINGS
  module.cpp waves.cpp ${cpp}/runtime/registry.cpp ${kernels})
target_include_directories(emulated_hip PRIVATE . ${cpp} ${operation_include_dir})
target_include_directories(emulated_hip SYSTEM PRIVATE $ENV{ROCM_PATH}/include)
target_compile_definitions(emulated_hip PRIVATE KM_HIP)
# A fortified longjmp refuses to change stacks.
target_compile_options(emulated_hip PRIVATE -O1 -Wall -Wextra -Werror -U_FORTIFY_SOURCE)

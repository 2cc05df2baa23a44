cmake_minimum_required(VERSION 3.26)
project(kernelmark LANGUAGES CXX)

option(KERNELMARK_WERROR "Treat compiler warnings as errors" OFF)
option(KERNELMARK_CUDA "Build the CUDA back end when nvcc is found" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)

add_library(kernelmark_common INTERFACE)
target_include_directories(kernelmark_common INTERFACE cpp)
target_compile_options(kernelmark_common INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)

# A back end's Python module. `language` names the compiler that reports credit with its kernels.
function(add_backend_module name language notes)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS ${ARGN}
                      ${PROJECT_SOURCE_DIR}/cpp/runtime/registry.cpp)
  target_link_libraries(${name} PRIVATE kernelmark_common)
  set_target_properties(${name} PROPERTIES COMPILE_WARNING_AS_ERROR ${KERNELMARK_WERROR})
  string(STRIP "${CMAKE_${language}_FLAGS} ${CMAKE_${language}_FLAGS_${build_type}} ${notes}" flags)
  target_compile_definitions(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
    KM_MODULE=${name}
    KM_BUILD_TYPE="${CMAKE_BUILD_TYPE}"
    KM_COMPILER="${CMAKE_${language}_COMPILER_ID}\ ${CMAKE_${language}_COMPILER_VERSION}"
    KM_FLAGS="${flags}">)
  install(TARGETS ${name} LIBRARY DESTINATION kernelmark)
endfunction()

# Workers of this back end start with `folder` on LD_LIBRARY_PATH. An rpath would come too late for
# a runtime that needs its own libstdc++, since NumPy loads the system's first.
function(record_runtime_folder backend folder)
  file(WRITE ${PROJECT_BINARY_DIR}/${backend}-runtime.txt "${folder}\n")
  install(FILES ${PROJECT_BINARY_DIR}/${backend}-runtime.txt DESTINATION kernelmark/data)
endfunction()

include(cpp/ops/operations.cmake)
include(cpp/cpu/cpu.cmake)
include(cpp/gpu/cuda.cmake)
include(cpp/gpu/hip.cmake)
include(cpp/opencl/opencl.cmake)
include(cpp/runtime/device_library.cmake)
include(cpp/sycl/sycl.cmake)
include(cpp/omp/omp.cmake)

install(FILES suites.yaml DESTINATION kernelmark/data)
install(FILES cpp/abi/kernelmark.h DESTINATION kernelmark/data)

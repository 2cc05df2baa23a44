# Each folder here is one operation, and a file's name says what builds it:
#
#   cpu*.cpp            the CPU, at its baseline instruction set     namespace km
#   cpu_scalar*.cpp     the same, without auto-vectorisation         namespace km
#   simd*.h             the CPU, once for each instruction set       namespace km::KM_ISA
#   gpu*.cu             CUDA and HIP                                 namespace km::gpu
#   cuda*.cu, hip*.cpp  only CUDA, only HIP                          namespace km::gpu
#   sycl*.cpp           SYCL                                         namespace km::device
#   omp*.cpp            OpenMP target                                namespace km::device
#
# Such a file registers its kernels in `void add_<folder>_<stem>(Registry&)`: sum/cpu_x86.cpp
# defines add_sum_cpu_x86. These register nothing:
#
#   formula.h           what the operation computes, free of vendor headers
#   cpu_support/*.cpp   helpers for the CPU kernels, built once at the baseline instruction set
#   *.cl                OpenCL C, installed into one folder, so the names must be unique

# Finds every operation's files that match the patterns after `namespace`, and writes
# generated/operations.h, whose `add_operations` calls their registration functions.
# Sets `operation_sources` to the files, and `operation_include_dir` to where that header is found.
function(collect_operations backend namespace)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*/ OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(includes "")
  set(declarations "")
  set(calls "")
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${CMAKE_CURRENT_FUNCTION_LIST_DIR} ${source})
    cmake_path(REMOVE_EXTENSION path OUTPUT_VARIABLE name)
    string(MAKE_C_IDENTIFIER add_${name} name)
    if(path MATCHES "\\.h$")
      string(APPEND includes "#include \"ops/${path}\"\n")
    else()
      string(APPEND declarations "void ${name}(Registry& registry);\n")
    endif()
    string(APPEND calls "  ${name}(registry);\n")
  endforeach()

  set(folder ${PROJECT_BINARY_DIR}/${backend})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/operations.h.in ${folder}/generated/operations.h)
  set(operation_sources ${sources} PARENT_SCOPE)
  set(operation_include_dir ${folder} PARENT_SCOPE)
endfunction()

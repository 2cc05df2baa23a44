find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(TBB CONFIG QUIET)

add_backend_module(_core CXX "${OpenMP_CXX_FLAGS}"
  cpp/runtime/module.cpp
  cpp/ops/bf16_math/cpu.cpp
  cpp/ops/sum/cpu_support/exact_total.cpp
  cpp/cpu/kernels.cpp
  cpp/ops/sum/cpu_parallel.cpp
  cpp/ops/sum/cpu_scalar.cpp
  cpp/ops/sum/cpu_x86.cpp
  cpp/ops/swiglu/cpu.cpp
  cpp/runtime/threads.cpp)
target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX Python::NumPy)
target_compile_definitions(_core PRIVATE NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
set_source_files_properties(cpp/ops/sum/cpu_scalar.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-tree-vectorize;-fno-tree-slp-vectorize")

if(TBB_FOUND)
  target_link_libraries(_core PRIVATE TBB::tbb)
  target_compile_definitions(_core PRIVATE KM_HAS_TBB=1)
  set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

function(add_instruction_set name)
  add_library(simd_${name} OBJECT cpp/cpu/simd/kernels.cpp)
  target_link_libraries(simd_${name} PRIVATE kernelmark_common)
  target_compile_definitions(simd_${name} PRIVATE KM_ISA=${name})
  target_compile_options(simd_${name} PRIVATE ${ARGN})
  set_target_properties(simd_${name} PROPERTIES COMPILE_WARNING_AS_ERROR ${KERNELMARK_WERROR})
  target_link_libraries(_core PRIVATE simd_${name})
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

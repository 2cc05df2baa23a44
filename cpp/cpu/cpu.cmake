find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(TBB CONFIG QUIET)

collect_operations(cpu km cpu*.cpp)
file(GLOB support_sources CONFIGURE_DEPENDS cpp/ops/*/cpu_support/*.cpp)
add_backend_module(_core CXX "${OpenMP_CXX_FLAGS}"
  cpp/runtime/module.cpp
  cpp/runtime/threads.cpp
  cpp/cpu/kernels.cpp
  ${operation_sources}
  ${support_sources})
target_include_directories(_core PRIVATE ${operation_include_dir})
target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX Python::NumPy)
target_compile_definitions(_core PRIVATE NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
file(GLOB scalar_sources CONFIGURE_DEPENDS cpp/ops/*/cpu_scalar*.cpp)
set_source_files_properties(${scalar_sources} PROPERTIES
  COMPILE_OPTIONS "-fno-tree-vectorize;-fno-tree-slp-vectorize")

if(TBB_FOUND)
  target_link_libraries(_core PRIVATE TBB::tbb)
  target_compile_definitions(_core PRIVATE KM_HAS_TBB=1)
  set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

function(add_instruction_set name)
  collect_operations(${name} km::KM_ISA simd*.h)
  add_library(simd_${name} OBJECT cpp/cpu/simd/kernels.cpp)
  target_link_libraries(simd_${name} PRIVATE kernelmark_common)
  target_include_directories(simd_${name} PRIVATE ${operation_include_dir})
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
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles([[
    int main() { asm("vfmadd231ph %zmm0, %zmm0, %zmm1"); asm("tdpbf16ps %tmm0, %tmm1, %tmm2"); }]]
    assembles_narrow_units)
  if(assembles_narrow_units)
    target_compile_definitions(simd_avx512 PRIVATE KM_ASSEMBLES_NARROW_UNITS)
  endif()
endif()

add_library(kernelmark_allocations MODULE cpp/runtime/allocations.cpp)
target_link_libraries(kernelmark_allocations PRIVATE kernelmark_common ${CMAKE_DL_LIBS})
target_compile_options(kernelmark_allocations PRIVATE -fno-builtin -fno-exceptions)
# Being preloaded, it would otherwise choose the process's libstdc++.
target_link_options(kernelmark_allocations PRIVATE LINKER:--as-needed)
set_target_properties(kernelmark_allocations PROPERTIES
  COMPILE_WARNING_AS_ERROR ${KERNELMARK_WERROR})
install(TARGETS kernelmark_allocations LIBRARY DESTINATION kernelmark/data)

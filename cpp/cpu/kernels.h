// The CPU kernels, and the instruction set that was chosen for them.
#pragma once

#include "runtime/registry.h"

namespace km {

Registry cpu_kernels();
const char* instruction_set_name();
// False also when KERNELMARK_ISA rules AVX2 out.
bool has_avx2();

// simd/kernels.cpp, built once for each instruction set.
namespace baseline {
void add_kernels(Registry& registry);
}
namespace avx2 {
void add_kernels(Registry& registry);
}
namespace avx512 {
void add_kernels(Registry& registry);
}

}  // namespace km

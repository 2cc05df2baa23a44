// Where each CPU source file hands over its kernels.
#pragma once

#include "runtime/registry.h"

namespace km {

Registry cpu_kernels();
const char* instruction_set_name();

void add_scalar_sums(Registry& registry);
void add_parallel_sums(Registry& registry);
void add_x86_sums(Registry& registry, bool has_avx2);
void add_bf16_items(Registry& registry);
void add_plain_swiglu(Registry& registry);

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

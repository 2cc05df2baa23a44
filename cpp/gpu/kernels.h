// Where each GPU source file hands over its kernels.
#pragma once

#include "runtime/registry.h"

namespace km::gpu {

void add_limits(Registry& registry);
void add_relu(Registry& registry);
void add_swiglu(Registry& registry);
void add_plain_swiglu(Registry& registry);
void add_convert(Registry& registry);
void add_sum(Registry& registry);
void add_library_sums(Registry& registry);
void add_bf16_math(Registry& registry);
void add_wave_prefix(Registry& registry);
void add_plain_wave_prefix(Registry& registry);

inline Registry kernels() {
  Registry registry;
  add_limits(registry);
  add_relu(registry);
  add_swiglu(registry);
  add_plain_swiglu(registry);
  add_convert(registry);
  add_sum(registry);
  add_library_sums(registry);
  add_bf16_math(registry);
  add_wave_prefix(registry);
  add_plain_wave_prefix(registry);
  return registry;
}

}  // namespace km::gpu

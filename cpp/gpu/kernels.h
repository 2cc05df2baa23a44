// Where each GPU source file hands over its kernels.
#pragma once

#include "core/registry.h"

namespace km::gpu {

void add_limits(Registry& registry);
void add_relu(Registry& registry);
void add_swiglu(Registry& registry);
void add_plain_swiglu(Registry& registry);
void add_convert(Registry& registry);

inline Registry kernels() {
  Registry registry;
  add_limits(registry);
  add_relu(registry);
  add_swiglu(registry);
  add_plain_swiglu(registry);
  add_convert(registry);
  return registry;
}

}  // namespace km::gpu

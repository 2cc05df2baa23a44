// Gathers the GPU kernels.
#pragma once

#include "generated/operations.h"
#include "runtime/registry.h"

namespace km::gpu {

void add_limits(Registry& registry);

inline Registry kernels() {
  Registry registry;
  add_limits(registry);
  add_operations(registry);
  return registry;
}

}  // namespace km::gpu

// Built once for each instruction set, with KM_ISA naming the namespace. Nothing here may run
// before the CPU is known to support it: no static constructors, no shared inline functions.
// That holds for every operation's simd*.h too, since they are all included here.
#include "cpu/kernels.h"

#include "cpu/simd/limit.h"
#include "generated/operations.h"

namespace km::KM_ISA {

void add_kernels(Registry& registry) {
  add_limits(registry);
  add_operations(registry);
}

}  // namespace km::KM_ISA

// Built once for each instruction set, with KM_ISA naming the namespace. Nothing here may run
// before the CPU is known to support it: no static constructors, no shared inline functions.
// That holds for every operation's simd*.h too, since they are all included here.
#include "cpu/kernels.h"

#include "cpu/simd/arithmetic.h"
#include "cpu/simd/limit.h"
#include "generated/operations.h"

#if defined(KM_ASSEMBLES_NARROW_UNITS)
#include "cpu/simd/arithmetic_x86.h"
#endif

namespace km::KM_ISA {

void add_kernels(Registry& registry) {
  add_limits(registry);
  add_multiply_adds(registry);
#if defined(KM_ASSEMBLES_NARROW_UNITS)
  add_narrow_units(registry);
#elif defined(__AVX512F__)
  for (const char* format : {"fp16", "bf16"}) registry.lack_loop(format);
#endif
  add_operations(registry);
}

}  // namespace km::KM_ISA

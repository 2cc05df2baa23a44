// Built once for each instruction set, with KM_ISA naming the namespace. Nothing here may run
// before the CPU is known to support it: no static constructors, no shared inline functions.
#include "cpu/kernels.h"

#include "cpu/simd/limit.h"
#include "ops/bf16_math/simd.h"
#include "ops/convert/formula.h"
#include "ops/relu/simd.h"
#include "ops/sum/simd.h"
#include "ops/swiglu/simd.h"
#include "ops/wave_prefix/simd.h"
#include "ops/wave_prefix/simd_masks.h"

namespace km::KM_ISA {

void add_kernels(Registry& registry) {
  add_limits(registry);
  registry.add("sum", "tuned", tuned_sum);
  registry.add("sum", "exact", exact_sum);
  registry.add("relu", "tuned", tuned_relu);
  registry.add("swiglu", "tuned", tuned_rowwise<Swiglu>);
  registry.add("convert", "tuned", tuned_rowwise<Convert>);
  registry.add("bf16_math", "tuned", tuned_bf16_math);
  registry.add("wave_prefix", "tuned", tuned_wave_prefix);
  registry.add("check_masks", "tuned", check_masks);
}

}  // namespace km::KM_ISA

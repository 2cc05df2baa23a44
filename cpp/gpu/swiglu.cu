// Chooses how much of SwiGLU one thread takes, from the formats and the alignment.
#include "gpu/kernels.h"
#include "gpu/rowwise.h"

namespace km::gpu {
namespace {

// Enough rows to keep about `bytes` of each thread's loads in flight.
template <class In>
constexpr int rows_for(int width, int bytes) {
  const int rows = bytes / int(In::bytes(2 * width));
  return rows < 1 ? 1 : rows > 8 ? 8 : rows;
}

template <class In, class Out>
const char* tuned_for(const km_call* call, const Swiglu& formula) {
  const Rowwise job = regrouped<In, Out>(Rowwise(call));
  if constexpr (Out::kBits < 32) {
    if (is_aligned_for<Swiglu, In, Out, 8>(job)) {
      return launch_rowwise<In, Out, 8, rows_for<In>(8, 64), true>(call, job, formula);
    }
  }
  if (is_aligned_for<Swiglu, In, Out, 4>(job)) {
    return launch_rowwise<In, Out, 4, rows_for<In>(4, 32), true>(call, job, formula);
  }
  // One output a thread keeps unaligned accesses coalesced; a block scale is too dear for that.
  constexpr int kWidth = Out::kBlockScaled ? 4 : 1;
  return launch_rowwise<In, Out, kWidth, rows_for<In>(kWidth, 64), false>(call, job, formula);
}

const char* tuned(const km_call* call) {
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    return tuned_for<decltype(in), decltype(out)>(call, formula);
  });
}

}  // namespace

void add_swiglu(Registry& registry) { registry.add("swiglu", "tuned", tuned); }

}  // namespace km::gpu

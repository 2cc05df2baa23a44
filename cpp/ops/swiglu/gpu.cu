// Chooses how much of SwiGLU one thread takes, from the formats and the alignment.
#include "gpu/rowwise_launch.h"
#include "ops/swiglu/gpu_math.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

// Measured on an H100. Wide formats want the least work a thread, so that little is left to compute
// after the last load; narrow ones and a bias want several rows, to spread the set-up over them.
template <class In, class Out, bool HasBias>
const char* tuned_for(const km_call* call, const Swiglu& formula) {
  constexpr bool kNarrowInput = In::kBits <= 8;
  constexpr int kBitsMoved = 2 * In::kBits + Out::kBits;
  const Rowwise job = regrouped<In, Out>(Rowwise(call));
  const auto run = [&](auto layout) {
    return launch_rowwise<In, Out, decltype(layout)>(call, job, formula);
  };
  if constexpr (Out::kBlockScaled && In::kBits == 16 && !HasBias) {
    // More work in all, but less of it after the last load, which tells in a short kernel.
    if (job.rows * job.dim <= 1 << 24 && is_aligned_for<Swiglu, In, Out, 4>(job)) {
      return run(Layout<4, 1, true, false, 128, true>{});
    }
  }
  if constexpr (Out::kBlockScaled || (kNarrowInput && Out::kBits < 32)) {
    constexpr int kDepth = kNarrowInput || (HasBias && In::kBits == 16) ? 2 : 1;
    if (is_aligned_for<Swiglu, In, Out, 8>(job)) return run(Layout<8, kDepth, true, HasBias>{});
  }
  constexpr bool kMemoryBound = kBitsMoved >= 48 && !Out::kBlockScaled && !kNarrowInput;
  constexpr int kWidth = kBitsMoved == 96 ? 2 : 4;
  constexpr int kRows = kMemoryBound ? 1 : kNarrowInput && Out::kBits < 32 ? 4 : 2;
  constexpr int kThreads = kRows > 1 ? 128 : kBitsMoved >= 64 && kBitsMoved < 96 ? 1024 : 256;
  if (is_aligned_for<Swiglu, In, Out, kWidth>(job)) {
    return run(Layout<kWidth, kRows, true, HasBias, kThreads>{});
  }
  if constexpr (HasBias && !In::kBlockScaled && In::kBits > 4 && !Out::kBlockScaled) {
    // Rows that are each out of line fall into line when a few are taken as one.
    const Rowwise long_rows = joined(job, kWidth);
    if (job.rows % kWidth == 0 && long_rows.dim <= kMostOutputs &&
        is_aligned_for<Swiglu, In, Out, kWidth>(long_rows)) {
      using Joined = Layout<kWidth, kRows, true, true, kThreads, false, true>;
      return launch_rowwise<In, Out, Joined>(call, long_rows, formula);
    }
  }
  // Few outputs a thread keep unaligned accesses coalesced, but block scales are too dear for that.
  if constexpr (Out::kBlockScaled) {
    constexpr int kDepth = kNarrowInput || (HasBias && In::kBits == 16) ? 2 : 1;
    return run(Layout<In::kBits == 32 ? 4 : 8, kDepth, false, HasBias>{});
  } else if constexpr (kNarrowInput) {
    constexpr int kOutputs = In::kBlockScaled || Out::kBits < 32 ? 2 : 1;
    return run(Layout<kOutputs, 4, false, HasBias, 256, true>{});
  } else {
    return run(Layout<1, kBitsMoved >= 64 ? 4 : 8, false, HasBias, 256>{});
  }
}

const char* tuned(const km_call* call) {
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    using In = decltype(in);
    using Out = decltype(out);
    return Rowwise(call).bias_format == KM_NONE ? tuned_for<In, Out, false>(call, formula)
                                                : tuned_for<In, Out, true>(call, formula);
  });
}

}  // namespace

void add_swiglu_gpu(Registry& registry) { registry.add("swiglu", "tuned", tuned); }

}  // namespace km::gpu

// The textbook SwiGLU: one output a thread.
#include "gpu/codec.h"
#include "gpu/lanes.h"
#include "ops/swiglu/formula.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

constexpr int kThreads = 256;

template <class In, class Out>
__global__ void plain_kernel(const Rowwise job, const Swiglu formula, const Pitches pitch,
                             const int64_t threads_per_row) {
  using Element = typename Out::Element;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t row = thread / threads_per_row, column = thread % threads_per_row;
  const bool has_output = row < job.rows && column < job.dim;
  float value = has_output ? swiglu_at<In, Decoder>(job, pitch, formula, row, column) : 0;
  auto* out = reinterpret_cast<Storage<Out::kBits>*>(job.out + row * pitch.out);
  uint32_t code = 0;
  if constexpr (Out::kBlockScaled) {
    const int32_t peak = fold_lanes<kBlock>(bit_cast<int32_t>(value) & kMagnitudeMask,
                                            [](int32_t a, int32_t b) { return greater(a, b); });
    const int32_t scale = E8m0::for_block<Element>(peak, job.round_scales_up);
    encode_all<Element, 1>(&value, &code, E8m0::reciprocal(scale));
    code |= shuffle_xor(code, 1) << 4;
    if (row >= job.rows) return;
    if (column % 2 == 0) out[column / 2] = uint8_t(code);
    if (column % kBlock == 0) job.out_scales[thread / kBlock] = uint8_t(scale);
  } else if (has_output) {
    if (Out::kTensorScaled) value /= *job.out_scale;
    encode_all<Element, 1>(&value, &code);
    out[column] = Storage<Out::kBits>(code);
  }
}

template <class In, class Out>
const char* plain_for(const km_call* call, const Swiglu& formula) {
  const Rowwise job(call);
  const int64_t per_row = Out::kBlockScaled ? ceil_div(job.dim, kBlock) * kBlock : job.dim;
  return launch(plain_kernel<In, Out>, ceil_div(job.rows * per_row, kThreads), kThreads, call, job,
                formula, Pitches::of<Swiglu, In, Out>(job.dim), per_row);
}

const char* plain(const km_call* call) {
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    return plain_for<decltype(in), decltype(out)>(call, formula);
  });
}

}  // namespace

void add_swiglu_gpu_plain(Registry& registry) { registry.add("swiglu", "plain", plain); }

}  // namespace km::gpu

// The textbook SwiGLU: one output an iteration, rows shared among OpenMP threads.
#include "ops/swiglu/formula.h"
#include "runtime/registry.h"
#include "runtime/threads.h"

namespace km {
namespace {

struct PortableDecoder {
  template <class Element>
  static KM_INLINE float decode(int32_t code) {
    return Element::template decode<float>(code);
  }
};

template <class In, class Out>
void swiglu_row(const Rowwise& job, const Swiglu& formula, int64_t row) {
  using Element = typename Out::Element;
  const Pitches pitch = Pitches::of<Swiglu, In, Out>(job.dim);
  const auto output = [&](int64_t column) {
    return swiglu_at<In, PortableDecoder>(job, pitch, formula, row, column);
  };
  auto* out = reinterpret_cast<Storage<Out::kBits>*>(job.out + row * pitch.out);
  if constexpr (Out::kBlockScaled) {
    for (int64_t block = 0; block < pitch.out_scales; ++block) {
      float values[kBlock] = {};
      int32_t peak = 0;
      for (int i = 0; i < kBlock && block * kBlock + i < job.dim; ++i) {
        values[i] = output(block * kBlock + i);
        peak = greater(peak, bit_cast<int32_t>(values[i]) & kMagnitudeMask);
      }
      const int32_t scale = E8m0::for_block<Element>(peak, job.round_scales_up);
      job.out_scales[row * pitch.out_scales + block] = uint8_t(scale);
      const float factor = E8m0::reciprocal(scale);
      for (int i = 0; i < kBlock; i += 2) {
        *out++ = uint8_t(Element::encode(values[i] * factor) |
                         Element::encode(values[i + 1] * factor) << 4);
      }
    }
  } else {
    const float factor = Out::kTensorScaled ? 1 / *job.out_scale : 1;
    for (int64_t column = 0; column < job.dim; ++column) {
      out[column] = Storage<Out::kBits>(Element::encode(output(column) * factor));
    }
  }
}

const char* plain_swiglu(const km_call* call) {
  const Rowwise job(call);
  return Swiglu::dispatch(call, [&](const Swiglu& formula, auto in, auto out) -> const char* {
    for_each_slice(job.rows, 1, call->threads, [&](Slice rows) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        swiglu_row<decltype(in), decltype(out)>(job, formula, row);
      }
    });
    return nullptr;
  });
}

}  // namespace

void add_swiglu_cpu(Registry& registry) { registry.add("swiglu", "plain", plain_swiglu); }

}  // namespace km

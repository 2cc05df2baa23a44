// swiglu, as in gpt-oss: [rows, 2 * dim] -> [rows, dim]. reals holds alpha and limit.
#pragma once

#include <cfloat>
#include <cmath>

#include "runtime/rowwise.h"

namespace km {

// What the ways of computing sigmoid(alpha * g) need to know of alpha.
struct Slope {
  float alpha;
  // -alpha * log2(e) in two parts: rounding it once costs up to 5e-6 far down the negative tail.
  float high;
  float low;
  // Past these gates the sigmoid is 0 or 1, and a power of two would leave float32's range.
  float lowest;
  float highest;
  bool needs_clamp;  // False where the formula's own clamp keeps gates between those.

  KM_INLINE Slope(double exact, double limit) : alpha(float(exact)) {
    const double slope = -exact * 1.4426950408889634;
    high = float(slope);
    low = float(slope - high);
    const double reach = 1 / greater(slope < 0 ? -slope : slope, 129.0 / FLT_MAX);
    const auto to_zero = float(128.25 * reach), to_one = float(100 * reach);
    lowest = exact < 0 ? -to_one : -to_zero;
    highest = exact < 0 ? to_zero : to_one;
    needs_clamp = exact <= 0 || limit > highest;
  }
};

struct Swiglu {
  static constexpr int kArity = 2;
  using Outputs = FormatList<format::Fp32, format::Fp16, format::Bf16, format::Fp8, format::Mxfp4>;

  Slope slope;
  float limit;
  float lowest_gate;  // Keeps a gate of -infinity from giving infinity times zero.

  KM_INLINE explicit Swiglu(const km_call* call)
      : slope(call->reals[0], call->reals[1]),
        limit(float(call->reals[1])),
        lowest_gate(call->reals[0] > 0 ? slope.lowest : -INFINITY) {}

  // Math's clamps must keep NaN, and Math::swish is g * sigmoid(alpha * g).
  template <class Math, class Real>
  KM_INLINE Real apply(const Real* inputs, OutputScale scale) const {
    const Real gate = Math::clamp(inputs[0], lowest_gate, limit);
    const Real linear = Math::clamp_magnitude(inputs[1], limit);
    return Math::swish(gate, slope) * Math::successor_times(linear, scale.reciprocal);
  }

  // Calls `launch(formula, In{}, Out{})` with the call's formats.
  template <class Launch>
  static const char* dispatch(const km_call* call, Launch launch) {
    const Rowwise job(call);
    return AllFormats::visit(job.input_format, [&](auto in) {
      return Outputs::visit(job.output_format,
                            [&](auto out) { return launch(Swiglu(call), in, out); });
    });
  }
};

struct TextbookMath {
  static KM_INLINE float clamp(float value, float low, float high) {
    return greater(lesser(value, high), low);
  }
  static KM_INLINE float clamp_magnitude(float value, float limit) {
    return clamp(value, -limit, limit);
  }
  static KM_INLINE float successor_times(float value, float factor) { return (value + 1) * factor; }
  static KM_INLINE float swish(float gate, const Slope& slope) {
    return gate / (1.0f + expf(-slope.alpha * gate));
  }
};

// One output before rounding, for the plain kernels. `Decoder::decode<Element>` reads one code.
template <class In, class Decoder>
KM_INLINE float swiglu_at(const Rowwise& job, const Pitches& pitch, const Swiglu& formula,
                          int64_t row, int64_t column) {
  using Element = typename In::Element;
  float inputs[2];
  for (int side = 0; side < 2; ++side) {
    const int64_t index = 2 * column + side;
    float value =
        Decoder::template decode<Element>(read_code<Element>(job.in + row * pitch.in, index));
    if constexpr (In::kTensorScaled) value *= job.input_tensor_scale();
    if constexpr (In::kBlockScaled) {
      value *= E8m0::decode(job.in_scales[row * pitch.in_scales + index / kBlock]);
    }
    if (job.bias_format == KM_FP32) {
      value += Decoder::template decode<Fp32>(read_code<Fp32>(job.bias, index));
    } else if (job.bias_format == KM_FP16) {
      value += Decoder::template decode<Fp16>(read_code<Fp16>(job.bias, index));
    } else if (job.bias_format == KM_BF16) {
      value += Decoder::template decode<Bf16>(read_code<Bf16>(job.bias, index));
    }
    inputs[side] = value;
  }
  return formula.apply<TextbookMath>(inputs, {1, 1});
}

}  // namespace km

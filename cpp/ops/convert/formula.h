// convert: the same values in another format. It serves kernels.quantize and dequantize, and lets
// tests reach the very conversions that the tuned kernels use.
#pragma once

#include "runtime/rowwise.h"

namespace km {

struct Convert {
  static constexpr int kArity = 1;

  // A true division, so that a code is exactly the rounding of x / scale.
  template <class Math, class Real>
  KM_INLINE Real apply(const Real* inputs, OutputScale scale) const {
    return inputs[0] / scale.value;
  }

  // Calls `launch(formula, In{}, Out{})`: from any format to fp32, or from a float format to any.
  template <class Launch>
  static const char* dispatch(const km_call* call, Launch launch) {
    const Rowwise job(call);
    if (job.output_format == KM_FP32) {
      return AllFormats::visit(job.input_format,
                               [&](auto in) { return launch(Convert{}, in, format::Fp32{}); });
    }
    return FloatFormats::visit(job.input_format, [&](auto in) {
      return AllFormats::visit(job.output_format,
                               [&](auto out) { return launch(Convert{}, in, out); });
    });
  }
};

}  // namespace km

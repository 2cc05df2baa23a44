// The shape that swiglu and convert share: each output of a row comes from `kArity` neighbouring
// inputs of that row, and either side may be in any format.
#pragma once

#include "runtime/formats.h"

namespace km {

struct Rowwise {
  const uint8_t* in;
  const uint8_t* in_scales;  // One float, or one byte for each block.
  const uint8_t* bias;
  const float* out_scale;
  uint8_t* out;
  uint8_t* out_scales;
  int64_t rows;
  int64_t dim;  // Outputs in a row.
  int32_t input_format;
  int32_t output_format;
  int32_t bias_format;
  bool round_scales_up;

  KM_INLINE explicit Rowwise(const km_call* call)
      : in(static_cast<const uint8_t*>(call->in[0])),
        in_scales(static_cast<const uint8_t*>(call->in[1])),
        bias(static_cast<const uint8_t*>(call->in[2])),
        out_scale(static_cast<const float*>(call->in[3])),
        out(static_cast<uint8_t*>(call->out[0])),
        out_scales(static_cast<uint8_t*>(call->out[1])),
        rows(call->ints[0]),
        dim(call->ints[1]),
        input_format(int32_t(call->ints[2])),
        output_format(int32_t(call->ints[3])),
        bias_format(int32_t(call->ints[4])),
        round_scales_up(call->ints[5] != 0) {}

  // Whether the row length plays no part, so that the values may be regrouped into other rows.
  template <class In, class Out>
  KM_INLINE bool is_flat() const {
    const bool blocks = In::kBlockScaled || Out::kBlockScaled;
    const bool nibbles = In::kBits == 4 || Out::kBits == 4;
    return bias_format == KM_NONE && dim % (blocks ? kBlock : nibbles ? 2 : 1) == 0;
  }

  KM_INLINE int bias_bytes() const {
    return bias_format == KM_NONE ? 0 : bias_format == KM_FP32 ? 4 : 2;
  }

  KM_INLINE float input_tensor_scale() const { return *reinterpret_cast<const float*>(in_scales); }
};

// What a formula divides its result by.
struct OutputScale {
  float value;
  float reciprocal;
};

// Bytes from one row to the next, in each buffer.
struct Pitches {
  int64_t in;
  int64_t in_scales;
  int64_t out;
  int64_t out_scales;

  template <class Formula, class In, class Out>
  static KM_INLINE Pitches of(int64_t dim) {
    const int64_t width = dim * Formula::kArity;
    return {In::row_bytes(width), ceil_div(width, kBlock), Out::row_bytes(dim),
            ceil_div(dim, kBlock)};
  }
};

}  // namespace km

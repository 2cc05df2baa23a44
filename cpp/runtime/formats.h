// How each km_format lays a matrix out in memory.
#pragma once

#include <type_traits>

#include "abi/kernelmark.h"
#include "runtime/codec.h"

namespace km {

// Values that share an MX scale. This is not the warp width, though it equals NVIDIA's.
constexpr int kBlock = 32;

enum class Scaling { kNone, kTensor, kBlock };

template <km_format Id, class ElementCodec, Scaling Scales>
struct Format {
  using Element = ElementCodec;
  static constexpr km_format kId = Id;
  static constexpr int kBits = Element::kBits;
  static constexpr bool kTensorScaled = Scales == Scaling::kTensor;
  static constexpr bool kBlockScaled = Scales == Scaling::kBlock;
  static constexpr bool kPadded = Id == KM_MXFP4;

  static KM_INLINE constexpr int64_t bytes(int64_t values) {
    return kBits == 4 ? (values + 1) >> 1 : values * (kBits / 8);
  }
  static KM_INLINE constexpr int64_t row_bytes(int64_t width) {
    return bytes(kPadded ? ceil_div(width, kBlock) * kBlock : width);
  }
};

namespace format {
using Fp32 = Format<KM_FP32, km::Fp32, Scaling::kNone>;
using Fp16 = Format<KM_FP16, km::Fp16, Scaling::kNone>;
using Bf16 = Format<KM_BF16, km::Bf16, Scaling::kNone>;
using Fp8 = Format<KM_FP8, E4m3, Scaling::kTensor>;
using Fp4 = Format<KM_FP4, E2m1, Scaling::kTensor>;
using Mxfp8 = Format<KM_MXFP8, E4m3, Scaling::kBlock>;
using Mxfp4 = Format<KM_MXFP4, E2m1, Scaling::kBlock>;
}  // namespace format

template <class... Formats>
struct FormatList {
  // Turns a run-time id into a type: returns `visitor(Format{})`, in the manner of a km_kernel.
  template <class Visitor>
  static const char* visit(int64_t id, Visitor visitor) {
    const char* error = "the kernel does not take this format";
    (void)((id == Formats::kId && (error = visitor(Formats{}), true)) || ...);
    return error;
  }
};

using FloatFormats = FormatList<format::Fp32, format::Fp16, format::Bf16>;
using AllFormats = FormatList<format::Fp32, format::Fp16, format::Bf16, format::Fp8, format::Fp4,
                              format::Mxfp8, format::Mxfp4>;

// The unsigned integer that holds one code, or two of four bits.
template <int Width>
using Storage =
    std::conditional_t<Width == 32, uint32_t, std::conditional_t<Width == 16, uint16_t, uint8_t>>;

template <class Element>
KM_INLINE int32_t read_code(const uint8_t* row, int64_t index) {
  if constexpr (Element::kBits == 4) {
    return row[index >> 1] >> (index & 1) * 4 & 0xF;
  } else {
    return int32_t(reinterpret_cast<const Storage<Element::kBits>*>(row)[index]);
  }
}

}  // namespace km

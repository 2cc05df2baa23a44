// The traversal for ops/rowwise.h. A thread takes the same few columns of a band of rows, so that
// it finds its place and decodes its bias once, and has all its loads in flight together.
#pragma once

#include "gpu/codec.h"
#include "gpu/math.h"
#include "gpu/memory.h"

namespace km::gpu {

constexpr int kRowwiseThreads = 128;

// Division of numbers under 2^31 by a multiply and a shift.
struct Divisor {
  uint32_t value;
  uint32_t multiplier;
  uint32_t shift = 0;

  explicit Divisor(uint32_t divisor) : value(divisor) {
    while (uint64_t{1} << shift < divisor) ++shift;
    multiplier = uint32_t((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
  }
  KM_DEVICE uint32_t divide(uint32_t number) const {
    return (__umulhi(number, multiplier) + number) >> shift;
  }
};

// `Width` outputs of each of up to `Rows` rows. Unless `Aligned`, a thread's bytes may lie at any
// address and a row may end among them.
template <class Formula, class In, class Out, int Width, int Rows, bool Aligned>
struct RowwiseJob {
  static constexpr int kArity = Formula::kArity;
  static constexpr int kInputs = Width * kArity;
  static constexpr int kInBytes = kInputs * In::kBits / 8;
  static constexpr int kOutBytes = Width * Out::kBits / 8;
  static constexpr int kBlockLanes = kBlock / Width;

  Rowwise job;
  Formula formula;
  Pitches pitch;
  Divisor threads_per_row;
  int band_rows;
  int64_t first_row;

  // `valid` counts values.
  template <class Format>
  static KM_DEVICE Words<kInputs * Format::kBits / 8> fetch(const uint8_t* from, int valid,
                                                            bool in_pairs) {
    constexpr int kBytes = kInputs * Format::kBits / 8;
    constexpr int kOne = Format::bytes(1), kTwo = Format::bytes(kArity);
    using Loaded = Words<kBytes>;
    if constexpr (Aligned) {
      return Loaded::template load<widest_access(kBytes)>(from, valid ? kBytes : 0);
    } else {
      const int bytes = int(Format::bytes(valid));
      if (in_pairs) return Loaded::template load<kTwo>(from, bytes);
      return Loaded::template load<kOne>(from, bytes);
    }
  }

  template <class Format>
  KM_DEVICE void read_bias_as(int64_t first_input, int valid, float* bias) const {
    const auto codes = fetch<Format>(job.bias + Format::bytes(first_input), valid, false);
    decode_all<typename Format::Element, kInputs>(codes.word, bias);
  }

  KM_DEVICE void read_bias(int64_t first_input, int valid, float* bias) const {
    if (job.bias_format == KM_NONE) {
#pragma unroll
      for (int i = 0; i < kInputs; ++i) bias[i] = -0.0f;
    } else if (job.bias_format == KM_BF16) {
      read_bias_as<format::Bf16>(first_input, valid, bias);
    } else if (job.bias_format == KM_FP16) {
      read_bias_as<format::Fp16>(first_input, valid, bias);
    } else {
      read_bias_as<format::Fp32>(first_input, valid, bias);
    }
  }

  KM_DEVICE void operator()() const {
    const uint32_t thread = blockIdx.x * kRowwiseThreads + threadIdx.x;
    const uint32_t band = threads_per_row.divide(thread);
    const uint32_t place = thread - band * threads_per_row.value;
    const int64_t row = first_row + int64_t{band} * band_rows, column = int64_t{place} * Width;
    const int rows = int(lesser<int64_t>(job.rows - row, band_rows));
    // Threads past the end stay when blocks are scaled, since shuffles need the whole wave.
    if (!Out::kBlockScaled && rows <= 0) return;
    const int outputs = Aligned && !Out::kBlockScaled
                            ? Width
                            : int(greater<int64_t>(lesser<int64_t>(job.dim - column, Width), 0));

    Words<kInBytes> codes[Rows];
    int32_t scale_codes[Rows];
    const uint8_t* in = job.in + row * pitch.in + In::bytes(column * kArity);
    const uint8_t* in_scale = job.in_scales + row * pitch.in_scales + place / (kBlock / kInputs);
    const bool in_pairs = is_aligned(job.in, In::bytes(kArity));
#pragma unroll
    for (int r = 0; r < Rows; ++r, in += pitch.in, in_scale += pitch.in_scales) {
      const int valid = r < rows ? outputs * kArity : 0;
      codes[r] = fetch<In>(in, valid, in_pairs);
      scale_codes[r] = In::kBlockScaled && valid ? *in_scale : 0;
    }
    float bias[kInputs];
    if constexpr (kArity == 2) read_bias(column * kArity, outputs * kArity, bias);
    const float tensor_scale = In::kTensorScaled ? job.input_tensor_scale() : 1;
    const float out_scale = Out::kTensorScaled ? *job.out_scale : 1;
    const float out_reciprocal = Out::kTensorScaled ? fast_reciprocal(out_scale) : 1;

    uint8_t* out = job.out + row * pitch.out + Out::bytes(column);
    uint8_t* out_scales = job.out_scales + row * pitch.out_scales + place / kBlockLanes;
#pragma unroll
    for (int r = 0; r < Rows; ++r, out += pitch.out, out_scales += pitch.out_scales) {
      if (r >= (Out::kBlockScaled ? band_rows : rows)) break;
      float inputs[kInputs], results[Width];
      decode_all<typename In::Element, kInputs>(codes[r].word, inputs);
      const float scale = In::kBlockScaled ? E8m0::decode(scale_codes[r]) : tensor_scale;
#pragma unroll
      for (int i = 0; i < kInputs; ++i) {
        inputs[i] = kArity == 2 ? fmaf(inputs[i], scale, bias[i]) : inputs[i] * scale;
      }
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        results[i] = formula.template apply<DeviceMath<Out::kBits == 32>>(inputs + i * kArity);
        if (Out::kTensorScaled) {
          results[i] = Formula::unscale(results[i], out_scale, out_reciprocal);
        }
        if (!Aligned && Out::kBits == 4 && i >= outputs) results[i] = 0;
      }
      if constexpr (Out::kBlockScaled) {
        const int32_t scale_code = scale_block(results);
        if (place % kBlockLanes == 0 && r < rows) *out_scales = uint8_t(scale_code);
      }
      if (r < rows) write(results, out, outputs);
    }
  }

  KM_DEVICE int32_t scale_block(float* results) const {
    const int32_t peak = fold_lanes<kBlockLanes>(
        peak_bits<Width>(results), [](int32_t a, int32_t b) { return greater(a, b); });
    const int32_t code = E8m0::for_block<typename Out::Element>(peak, job.round_scales_up);
#pragma unroll
    for (int i = 0; i < Width; ++i) results[i] *= E8m0::reciprocal(code);
    return code;
  }

  KM_DEVICE void write(const float* results, uint8_t* out, int outputs) const {
    Words<kOutBytes> codes{};
    encode_all<typename Out::Element, Width>(results, codes.word);
    if (Out::kPadded && outputs == 0) codes = {};
    const int bytes = Out::kPadded ? kOutBytes : int(Out::bytes(outputs));
    codes.template store<Aligned ? widest_access(kOutBytes) : Out::bytes(1)>(out, bytes);
  }
};

template <class Job>
__global__ void __launch_bounds__(kRowwiseThreads) rowwise_kernel(const Job job) {
  job();
}

template <class Formula, class In, class Out, int Width>
bool is_aligned_for(const Rowwise& job) {
  return job.dim % Width == 0 && is_aligned(job.bias, 16) &&
         is_aligned(job.in, widest_access(Width * Formula::kArity * In::kBits / 8)) &&
         is_aligned(job.out, widest_access(Width * Out::kBits / 8));
}

// Where rows play no part, regroups the values into rows of a length that suits wide accesses.
template <class In, class Out>
Rowwise regrouped(Rowwise job) {
  const int64_t outputs = job.rows * job.dim;
  const int64_t dim = lesser<int64_t>(outputs & -outputs, 2048);
  if (job.is_flat<In, Out>() && dim >= kBlock) {
    job.rows = outputs / dim;
    job.dim = dim;
  }
  return job;
}

template <class In, class Out, int Width, int Rows, bool Aligned, class Formula>
const char* launch_rowwise(const km_call* call, const Rowwise& job, const Formula& formula) {
  // Fewer threads than this leave a large GPU idle, and then short bands finish sooner.
  constexpr int64_t kThreadsToFill = 1 << 17;
  constexpr int64_t kMaxThreads = (int64_t{1} << 31) - kRowwiseThreads;
  if (job.rows * job.dim == 0) return nullptr;
  const int64_t per_row =
      Out::kBlockScaled ? ceil_div(job.dim, kBlock) * (kBlock / Width) : ceil_div(job.dim, Width);
  if (per_row > kMaxThreads) return "the rows are too long for one launch";
  const auto band_rows = int(lesser<int64_t>(ceil_div(job.rows * per_row, kThreadsToFill),
                                             lesser<int64_t>(Rows, job.rows)));
  RowwiseJob<Formula, In, Out, Width, Rows, Aligned> part{
      job,       formula, Pitches::of<Formula, In, Out>(job.dim), Divisor(uint32_t(per_row)),
      band_rows, 0};
  for (; part.first_row < job.rows; part.first_row = part.job.rows) {
    const int64_t bands =
        lesser(ceil_div(job.rows - part.first_row, band_rows), kMaxThreads / per_row);
    part.job.rows = lesser(part.first_row + bands * band_rows, job.rows);
    const int64_t blocks = ceil_div(bands * per_row, kRowwiseThreads);
    if (auto error = launch(rowwise_kernel<decltype(part)>, blocks, kRowwiseThreads, call, part)) {
      return error;
    }
  }
  return nullptr;
}

}  // namespace km::gpu

// The kernel for runtime/rowwise.h. A thread takes the same few columns of a band of rows, so that
// it finds its place and decodes its bias once, and has the loads of all its rows in flight
// together.
#pragma once

#include "gpu/codec.h"
#include "gpu/divisor.h"
#include "gpu/lanes.h"
#include "gpu/math.h"
#include "gpu/memory.h"
#include "runtime/rowwise.h"

namespace km::gpu {

// The `Math` that a formula's `apply` is given. An operation that uses it specialises it.
// `Precise` is set for a float32 output.
template <class Formula, bool Precise>
struct DeviceMath;

// A thread takes `Outputs` of each of `Depth` rows. Unless `Aligned`, its bytes may lie at any
// address, and a row may end among them. With `Joined`, each row is several of the caller's, so the
// bias starts again inside it.
template <int Outputs, int Depth, bool Aligned, bool HasBias, int Threads = 128,
          bool Prefetches = false, bool Joined = false>
struct Layout {
  static constexpr bool kJoined = Joined;
  static constexpr bool kPrefetches = Prefetches;
  static constexpr int kThreads = Threads;
  static constexpr int kOutputs = Outputs;
  static constexpr int kDepth = Depth;
  static constexpr bool kAligned = Aligned;
  static constexpr bool kHasBias = HasBias;
};

// A part of the job so small that 32-bit offsets reach all of it.
struct RowwisePart {
  Rowwise job;
  uint32_t in_pitch;
  uint32_t in_scales_pitch;
  uint32_t out_pitch;
  uint32_t out_scales_pitch;
  Divisor threads_per_row;
  uint32_t resident_threads;
  Divisor bias_period;  // In outputs.
};

template <class Formula, class In, class Out, class Layout>
class RowwiseThread {
 public:
  KM_DEVICE RowwiseThread(const RowwisePart& part, const Formula& formula)
      : part_(part), job_(part.job), formula_(formula) {
    const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    const uint32_t band = part.threads_per_row.divide(thread);
    place_ = thread - band * part.threads_per_row.value;
    first_row_ = band * kDepth;
    rows_left_ = int(job_.rows) - int(first_row_);
    // Not clamped: ptxas 13.0 has got a test for equality with such a clamp's bound wrong.
    outputs_left_ =
        kAligned && !Out::kBlockScaled ? kOutputs : int(job_.dim) - int(place_ * kOutputs);
    // A thread of padding reads the row's last values, which leave the block's peak as it is.
    source_place_ = Out::kBlockScaled ? lesser(place_, uint32_t(job_.dim - 1) / kOutputs) : place_;
  }

  KM_DEVICE void run() const {
    // Threads past the end stay when blocks are scaled, since shuffles need the whole wave.
    if (!Out::kBlockScaled && rows_left_ <= 0) return;
    Fetched fetched[kDepth];
    // One branch around all the loads; one around each would have them wait for each other.
    if (kAligned || is_aligned(job_.in, In::bytes(kArity))) {
#pragma unroll
      for (int r = 0; r < kDepth; ++r) fetched[r] = fetch_row(r, true);
    } else {
#pragma unroll
      for (int r = 0; r < kDepth; ++r) fetched[r] = fetch_row(r, false);
    }
    if constexpr (Layout::kPrefetches) prefetch_for_successor();
    Constants constants;
    read_constants(constants);
#pragma unroll
    for (int r = 0; r < kDepth; ++r) {
      if (Out::kBlockScaled || r < rows_left_) finish_row(r, fetched[r], constants);
    }
  }

 private:
  static constexpr int kArity = Formula::kArity;
  static constexpr int kOutputs = Layout::kOutputs;
  static constexpr int kDepth = Layout::kDepth;
  static constexpr bool kAligned = Layout::kAligned;
  static constexpr int kInputs = kOutputs * kArity;
  static constexpr int kInBytes = kInputs * In::kBits / 8;
  static constexpr int kOutBytes = kOutputs * Out::kBits / 8;
  static constexpr int kBlockLanes = kBlock / kOutputs;

  struct Fetched {
    Words<kInBytes> codes;
    int32_t scale_code;
  };

  struct Constants {
    float bias[kInputs];
    float in_scale;
    OutputScale out_scale;
  };

  // This thread's values of a row that starts `row_offset` bytes into `buffer`.
  template <class Format>
  KM_DEVICE auto fetch(const uint8_t* buffer, uint32_t row_offset, bool in_pairs) const {
    constexpr int kBytes = kInputs * Format::kBits / 8;
    const uint8_t* from = buffer + (row_offset + source_place_ * kBytes);
    if constexpr (kAligned) {
      return Words<kBytes>::template load<widest_access(kBytes)>(from);
    } else {
      const int valid =
          Out::kBlockScaled || kOutputs > 1 ? Format::bytes(outputs_left_ * kArity) : kBytes;
      if (in_pairs) return Words<kBytes>::template load<Format::bytes(kArity)>(from, valid);
      return Words<kBytes>::template load<Format::bytes(1)>(from, valid);
    }
  }

  // Past the last row, a thread reads that row again, which costs less than testing every load.
  KM_DEVICE Fetched fetch_row(int step, bool in_pairs) const {
    const uint32_t row = lesser(first_row_ + step, uint32_t(job_.rows) - 1);
    const uint32_t block = source_place_ / (kBlock / kInputs);
    return {fetch<In>(job_.in, row * part_.in_pitch, in_pairs),
            In::kBlockScaled ? job_.in_scales[row * part_.in_scales_pitch + block] : 0};
  }

  // Keeps memory busy while this thread computes, by fetching for the one that will replace it.
  KM_DEVICE void prefetch_for_successor() const {
    const uint32_t offset =
        (blockIdx.x * blockDim.x + threadIdx.x + part_.resident_threads) * (kInBytes * kDepth);
    if (offset < uint32_t(job_.rows) * part_.in_pitch) prefetch(job_.in + offset);
  }

  template <class Format>
  KM_DEVICE void read_repeating_bias(float* bias) const {
    constexpr int kBytes = kArity * Format::kBits / 8;
    const uint32_t period = part_.bias_period.value, start = place_ * kOutputs;
    uint32_t column = start - part_.bias_period.divide(start) * period;
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) {
      const auto codes = Words<kBytes>::template load<kBytes>(job_.bias + column * kBytes);
      decode_all<typename Format::Element, kArity>(codes.word, bias + i * kArity);
      if (++column == period) column = 0;
    }
  }

  template <class Format>
  KM_DEVICE void read_bias(float* bias) const {
    if constexpr (Layout::kJoined) return read_repeating_bias<Format>(bias);
    // The bias is one row, so it stays aligned where the rows of the input do not.
    constexpr int kBytes = kInputs * Format::kBits / 8, kAccess = widest_access(kBytes);
    const bool is_whole = kAligned || (outputs_left_ >= kOutputs && is_aligned(job_.bias, kAccess));
    const auto codes =
        is_whole ? Words<kBytes>::template load<kAccess>(job_.bias + source_place_ * kBytes)
                 : fetch<Format>(job_.bias, 0, false);
    decode_all<typename Format::Element, kInputs>(codes.word, bias);
  }

  KM_DEVICE void read_constants(Constants& constants) const {
    constants.in_scale = In::kTensorScaled ? job_.input_tensor_scale() : 1;
    const float out_scale = Out::kTensorScaled ? *job_.out_scale : 1;
    if constexpr (Layout::kHasBias) {
      if (job_.bias_format == KM_BF16) {
        read_bias<format::Bf16>(constants.bias);
      } else if (job_.bias_format == KM_FP16) {
        read_bias<format::Fp16>(constants.bias);
      } else {
        read_bias<format::Fp32>(constants.bias);
      }
    }
    // Last, since it waits for its load, which would hold back the others.
    constants.out_scale = {out_scale, Out::kTensorScaled ? fast_reciprocal(out_scale) : 1};
  }

  KM_DEVICE void finish_row(int step, const Fetched& fetched, const Constants& constants) const {
    float inputs[kInputs], results[kOutputs];
    decode_all<typename In::Element, kInputs>(fetched.codes.word, inputs);
    const float scale = In::kBlockScaled ? E8m0::decode(fetched.scale_code) : constants.in_scale;
#pragma unroll
    for (int i = 0; i < kInputs; ++i) {
      inputs[i] = Layout::kHasBias ? fmaf(inputs[i], scale, constants.bias[i]) : inputs[i] * scale;
    }
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) {
      results[i] = formula_.template apply<DeviceMath<Formula, Out::kBits == 32>>(
          inputs + i * kArity, constants.out_scale);
      if (!kAligned && Out::kBits == 4 && i >= outputs_left_) results[i] = 0;
    }

    const uint32_t row = first_row_ + step;
    float factor = 1;
    if constexpr (Out::kBlockScaled) {
      const int32_t peak = fold_lanes<kBlockLanes>(
          peak_bits<kOutputs>(results), [](int32_t a, int32_t b) { return greater(a, b); });
      const int32_t code = E8m0::for_block<typename Out::Element>(peak, job_.round_scales_up);
      if (place_ % kBlockLanes == 0 && step < rows_left_) {
        job_.out_scales[row * part_.out_scales_pitch + place_ / kBlockLanes] = uint8_t(code);
      }
      factor = E8m0::reciprocal(code);
    }
    Words<kOutBytes> codes{};
    encode_all<typename Out::Element, kOutputs>(results, codes.word, factor);
    if (Out::kPadded && outputs_left_ <= 0) codes = {};
    if (step >= rows_left_) return;
    codes.template store<kAligned ? widest_access(kOutBytes) : Out::bytes(1)>(
        job_.out + (row * part_.out_pitch + place_ * kOutBytes),
        Out::kPadded || kOutputs == 1 ? kOutBytes : int(Out::bytes(outputs_left_)));
  }

  const RowwisePart& part_;
  const Rowwise& job_;
  const Formula& formula_;
  uint32_t place_;
  uint32_t source_place_;
  uint32_t first_row_;
  int rows_left_;
  int outputs_left_;
};

template <class Formula, class In, class Out, class Layout>
__global__ void __launch_bounds__(Layout::kThreads)
    rowwise_kernel(const RowwisePart part, const Formula formula) {
  RowwiseThread<Formula, In, Out, Layout>(part, formula).run();
}

}  // namespace km::gpu

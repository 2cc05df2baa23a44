// The traversal for runtime/rowwise.h: 32 outputs at a time, from codes to codes in registers.
#pragma once

#include "cpu/simd/codec.h"
#include "cpu/simd/elementwise.h"
#include "cpu/simd/output.h"
#include "runtime/rowwise.h"

namespace km::KM_ISA {

// The `Math` that a formula's `apply` is given. An operation that uses it specialises it.
template <class Formula>
struct VectorMath;

// Whether a short block can come only at the very end.
KM_INLINE bool is_regular(const Rowwise& job) { return job.rows == 1 || job.dim % kBlock == 0; }

template <class Formula, class In, class Out>
class RowwiseKernel {
 public:
  KM_INLINE RowwiseKernel(const Rowwise& job, const Formula& formula, bool streams)
      : job_(job),
        formula_(formula),
        pitch_(Pitches::of<Formula, In, Out>(job.dim)),
        bias_bytes_(job.bias_bytes()),
        streams_(Out::kBits >= 16 && streams),
        in_scale_(In::kTensorScaled ? job.input_tensor_scale() : 1),
        out_scale_(Out::kTensorScaled ? OutputScale{*job.out_scale, 1 / *job.out_scale}
                                      : OutputScale{}) {}

  // Blocks are counted across rows.
  KM_INLINE void run(int64_t begin, int64_t end) const {
    const int64_t blocks = pitch_.out_scales, full_blocks = job_.dim / kBlock;
    Output::Stage stage;
    Output output(at(begin / blocks, begin % blocks).out, streams_, is_regular(job_), stage);
    for (int64_t row = begin / blocks; row * blocks < end; ++row) {
      const int64_t first = greater<int64_t>(begin - row * blocks, 0);
      const int64_t last = lesser(end - row * blocks, blocks);
      run_full(at(row, first), lesser(last, full_blocks) - first, output);
      if (last > full_blocks) run_short(at(row, full_blocks), int(job_.dim % kBlock), output);
    }
    output.finish();
  }

 private:
  using Element = typename Out::Element;
  static constexpr int kArity = Formula::kArity;
  static constexpr int kInputs = kBlock * kArity;
  static constexpr int kInBytes = In::bytes(kInputs);
  static constexpr int kOutBytes = Out::bytes(kBlock);
  static constexpr int kVectors = kBlock / kLanes;
  static constexpr Order kOrder = kArity == 2 ? Order::kEvenOdd : Order::kHalves;

  struct Cursor {
    const uint8_t* in;
    const uint8_t* in_scales;
    const uint8_t* bias;
    uint8_t* out;
    uint8_t* out_scale;
  };

  KM_INLINE Cursor at(int64_t row, int64_t block) const {
    return {job_.in + row * pitch_.in + block * kInBytes,
            In::kBlockScaled ? job_.in_scales + row * pitch_.in_scales + block * kArity : nullptr,
            job_.bias + block * kInputs * bias_bytes_,
            job_.out + row * pitch_.out + block * kOutBytes,
            Out::kBlockScaled ? job_.out_scales + row * pitch_.out_scales + block : nullptr};
  }

  KM_INLINE Pair read_bias(const uint8_t* from) const {
    if (job_.bias_format == KM_BF16) return read_pair<Bf16, kOrder>(from);
    if (job_.bias_format == KM_FP16) return read_pair<Fp16, kOrder>(from);
    return read_pair<Fp32, kOrder>(from);
  }

  KM_INLINE void compute(const Cursor& cursor, Floats* results) const {
    const OutputScale out_scale = Out::kTensorScaled ? out_scale_ : OutputScale{1, 1};
    KM_UNROLL for (int index = 0; index < kInputs; index += 2 * kLanes) {
      const Pair pair = read_pair<typename In::Element, kOrder>(cursor.in + In::bytes(index));
      Floats inputs[] = {pair.first, pair.second};
      if constexpr (In::kTensorScaled || In::kBlockScaled) {
        const float scale =
            In::kBlockScaled ? E8m0::decode(cursor.in_scales[index / kBlock]) : in_scale_;
        inputs[0] *= scale;
        inputs[1] *= scale;
      }
      if (kArity == 2 && bias_bytes_) {
        const Pair bias = read_bias(cursor.bias + index * bias_bytes_);
        inputs[0] += bias.first;
        inputs[1] += bias.second;
      }
      KM_UNROLL for (int i = 0; i < 2; i += kArity) {
        *results++ = formula_.template apply<VectorMath<Formula>>(inputs + i, out_scale);
      }
    }
  }

  KM_INLINE void encode(Floats* results, uint8_t* codes, uint8_t* scale_byte) const {
    if constexpr (Out::kBlockScaled) {
      const auto larger = [](Ints a, Ints b) KM_LAMBDA { return greater(a, b); };
      Ints peaks = {};
      KM_UNROLL for (int i = 0; i < kVectors; ++i) {
        peaks = larger(peaks, (Ints)results[i] & kMagnitudeMask);
      }
      const int32_t scale =
          E8m0::for_block<Element>(fold_lanes(peaks, larger), job_.round_scales_up);
      *scale_byte = uint8_t(scale);
      KM_UNROLL for (int i = 0; i < kVectors; ++i) results[i] *= E8m0::reciprocal(scale);
    }
    KM_UNROLL for (int i = 0; i < kVectors; i += 2) {
      write_halves<Element>(codes + Out::bytes(i * kLanes), results[i], results[i + 1]);
    }
  }

  // Encoding trails computing by a block. In one step, the chain from a load through the block's
  // peak to a store is longer than the CPU can look ahead.
  KM_INLINE void run_full(Cursor cursor, int64_t blocks, Output& output) const {
    if (blocks <= 0) return;
    Floats pending[kVectors];
    const auto compute_next = [&](Floats* results) KM_LAMBDA {
      KM_UNROLL for (int line = 0; line < kInBytes; line += kLineBytes) {
        __builtin_prefetch(cursor.in + line + kFarPrefetchDistance);
      }
      compute(cursor, results);
      cursor.in += kInBytes;
      cursor.bias += kInputs * bias_bytes_;
      if (In::kBlockScaled) cursor.in_scales += kArity;
    };
    compute_next(pending);
    for (int64_t block = 1; block <= blocks; ++block) {
      Floats results[kVectors];
      KM_UNROLL for (int i = 0; i < kVectors; ++i) results[i] = pending[i];
      if (block < blocks) compute_next(pending);
      alignas(kLineBytes) uint8_t codes[kOutBytes];
      encode(results, codes, cursor.out_scale);
      KM_UNROLL for (int line = 0; line < kOutBytes; line += kLineBytes) {
        if (!streams_) __builtin_prefetch(output.room() + line + kPrefetchDistance, 1);
      }
      output.put(codes);
      if (Out::kBlockScaled) cursor.out_scale += 1;
    }
  }

  // A row's last block goes through copies, so that nothing past a buffer is touched.
  KM_INLINE void run_short(const Cursor& cursor, int outputs, Output& output) const {
    const int inputs = outputs * kArity;
    uint8_t in[kInBytes] = {}, scales[kArity] = {}, bias[kInputs * 4] = {}, codes[kOutBytes];
    __builtin_memcpy(in, cursor.in, In::bytes(inputs));
    if (In::kBlockScaled) __builtin_memcpy(scales, cursor.in_scales, ceil_div(inputs, kBlock));
    if (bias_bytes_) __builtin_memcpy(bias, cursor.bias, inputs * bias_bytes_);
    Floats results[kVectors];
    compute({in, scales, bias, nullptr, nullptr}, results);
    __builtin_memset(reinterpret_cast<uint8_t*>(results) + outputs * 4, 0, (kBlock - outputs) * 4);
    encode(results, codes, cursor.out_scale);
    __builtin_memcpy(output.room(), codes, Out::row_bytes(outputs));
    output.advance(Out::row_bytes(outputs));
  }

  const Rowwise job_;
  const Formula formula_;
  const Pitches pitch_;
  const int bias_bytes_;
  const bool streams_;
  const float in_scale_;
  const OutputScale out_scale_;
};

template <class Formula>
const char* tuned_rowwise(const km_call* call) {
  return Formula::dispatch(call, [call](const Formula& formula, auto in, auto out) -> const char* {
    using In = decltype(in);
    using Out = decltype(out);
    Rowwise job(call);
    const int64_t outputs = job.rows * job.dim;
    if (outputs == 0) return nullptr;
    if (job.is_flat<In, Out>()) {
      job.rows = 1;
      job.dim = outputs;
    }
    // Arithmetic bounds the narrow outputs, so staging ragged rows of them would only add to it.
    const bool streams =
        (is_regular(job) || Out::kBits == 32) &&
        In::bytes(outputs * Formula::kArity) + Out::bytes(outputs) >= kStreamingBytes;
    // An output takes about as long as summing this many bytes.
    constexpr int kWorkBytes = 16 * Formula::kArity;
    const int team = team_for(outputs * kWorkBytes, call->threads);
    for_each_slice(job.rows * ceil_div(job.dim, kBlock), 4, team, [&](Slice slice) {
      // A local, so that the compiler knows that no store can change its fields.
      const RowwiseKernel<Formula, In, Out> kernel(job, formula, streams);
      if (slice.begin < slice.end) kernel.run(slice.begin, slice.end);
    });
    return nullptr;
  });
}

}  // namespace km::KM_ISA

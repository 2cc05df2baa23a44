// One traversal for formulas that map equally long inputs to one output. A Formula has kInputs,
// kElementBytes and `apply`, which maps one 32-bit word of each input to a word of output.
#pragma once

#include "gpu/memory.h"

namespace km::gpu {

// A thread takes `Runs` runs of `Width` elements, in accesses of `Access` bytes. Neighbouring
// threads take neighbouring runs.
template <class Formula, int Width, int Access, int Runs>
struct Map {
  static constexpr int kInputs = Formula::kInputs;
  static constexpr int kRunBytes = Width * Formula::kElementBytes;

  const uint8_t* in[kInputs];
  uint8_t* out;
  int64_t bytes;

  template <int Step>
  KM_DEVICE void run(int64_t start, int valid) const {
    const int stride = blockDim.x * kRunBytes;
    Words<kRunBytes> inputs[Runs][kInputs];
#pragma unroll
    for (int r = 0; r < Runs; ++r) {
#pragma unroll
      for (int i = 0; i < kInputs; ++i) {
        inputs[r][i] =
            Words<kRunBytes>::template load<Step>(in[i] + start + r * stride, valid - r * stride);
      }
    }
#pragma unroll
    for (int r = 0; r < Runs; ++r) {
      Words<kRunBytes> result;
#pragma unroll
      for (int w = 0; w < result.kCount; ++w) {
        uint32_t words[kInputs];
#pragma unroll
        for (int i = 0; i < kInputs; ++i) words[i] = inputs[r][i].word[w];
        result.word[w] = Formula::apply(words);
      }
      result.template store<Step>(out + start + r * stride, valid - r * stride);
    }
  }

  KM_DEVICE void operator()() const {
    const int reach = ((Runs - 1) * blockDim.x + 1) * kRunBytes;
    const int64_t start =
        int64_t{blockIdx.x} * (blockDim.x * Runs * kRunBytes) + threadIdx.x * kRunBytes;
    if (start + reach <= bytes) {
      run<Access>(start, reach);
    } else if (start < bytes) {
      run<Formula::kElementBytes>(start, int(bytes - start));
    }
  }
};

template <class Job>
__global__ void __launch_bounds__(1024) map_kernel(const Job job) {
  job();
}

// ints[0] is the number of elements. Arrays too loosely aligned for `Access` go element by element.
template <class Formula, int Width, int Access = widest_access(Width * Formula::kElementBytes),
          int Runs = 1, int Threads = 256>
const char* map(const km_call* call) {
  constexpr int kElementBytes = Formula::kElementBytes;
  Map<Formula, Width, Access, Runs> job{
      {}, static_cast<uint8_t*>(call->out[0]), call->ints[0] * kElementBytes};
  bool aligned = is_aligned(job.out, Access);
  for (int i = 0; i < Formula::kInputs; ++i) {
    job.in[i] = static_cast<const uint8_t*>(call->in[i]);
    aligned = aligned && is_aligned(job.in[i], Access);
  }
  if constexpr (Access > kElementBytes) {
    if (!aligned) return map<Formula, 1, kElementBytes, Width * Runs>(call);
  }
  const int block = block_size_for(call->ints[0] / (Width * Runs), Threads);
  return launch(map_kernel<decltype(job)>, ceil_div(call->ints[0], block * Width * Runs), block,
                call, job);
}

// One 16-byte access a thread. Unrolling and cache hints gain nothing on top.
template <class Formula>
const char* tuned_map(const km_call* call) {
  return map<Formula, 16 / Formula::kElementBytes, 16, 1, 1024>(call);
}

}  // namespace km::gpu

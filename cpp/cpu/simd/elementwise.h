// One traversal for formulas that map whole vectors of equally long inputs to one output.
#pragma once

#include "abi/kernelmark.h"
#include "cpu/simd/vector.h"
#include "runtime/threads.h"

namespace km::KM_ISA {

// Traffic from which results would not stay in cache, so that reading their lines first is waste.
constexpr int64_t kStreamingBytes = 24 << 20;
// Traffic of one thread from which the data is likely to lie beyond its own caches.
constexpr int64_t kPrefetchBytes = 1 << 20;
constexpr int kPrefetchDistance = 1024;
// For kernels that walk one stream and compute much.
constexpr int kFarPrefetchDistance = 4096;

// A core fetches more from memory when it walks several address streams at once.
template <int Streams, bool Prefetches, bool BypassesCache>
struct Walk {
  static constexpr int kStreams = Streams;

  static KM_INLINE void before_reading(const uint8_t* line) {
    if (Prefetches) __builtin_prefetch(line + kPrefetchDistance);
  }
  static KM_INLINE void before_writing(uint8_t* line) {
    if (Prefetches && !BypassesCache) __builtin_prefetch(line + kPrefetchDistance, 1);
  }
  template <class T>
  static KM_INLINE void write(uint8_t* to, T value) {
    BypassesCache ? stream(to, value) : store(to, value);
  }
  static KM_INLINE void finish() {
    if (BypassesCache) end_streaming();
  }
};

using NearWalk = Walk<1, false, false>;
using FarWalk = Walk<1, true, false>;
using StreamingWalk = Walk<4, true, true>;

template <int Inputs>
struct Operands {
  const uint8_t* in[Inputs];
  uint8_t* out;
};

// Maps bytes [begin, end). `formula` takes an array of one Ints for each input.
template <class Walk, int Inputs, class Formula>
KM_INLINE void map_range(const Operands<Inputs> operands, int64_t begin, int64_t end,
                         Formula formula) {
  constexpr int kStepBytes = 2 * kLineBytes;
  const auto compute = [&](int64_t at) KM_LAMBDA {
    Ints inputs[Inputs];
    for (int i = 0; i < Inputs; ++i) inputs[i] = load<Ints>(operands.in[i] + at);
    return formula(inputs);
  };
  const auto map_unaligned = [&](int64_t at, int64_t stop) KM_LAMBDA {
    for (; at + kVectorBytes <= stop; at += kVectorBytes) store(operands.out + at, compute(at));
    if (at == stop) return;
    Ints inputs[Inputs] = {};
    for (int i = 0; i < Inputs; ++i) __builtin_memcpy(&inputs[i], operands.in[i] + at, stop - at);
    const Ints result = formula(inputs);
    __builtin_memcpy(operands.out + at, &result, stop - at);
  };

  const auto to_line = int64_t(-reinterpret_cast<uintptr_t>(operands.out + begin) % kLineBytes);
  const int64_t body = lesser(begin + to_line, end);
  const int64_t stream_bytes = (end - body) / (Walk::kStreams * kStepBytes) * kStepBytes;
  map_unaligned(begin, body);
  for (int64_t step = body; step < body + stream_bytes; step += kStepBytes) {
    KM_UNROLL for (int stream = 0; stream < Walk::kStreams; ++stream) {
      KM_UNROLL for (int offset = 0; offset < kStepBytes; offset += kVectorBytes) {
        const int64_t at = step + stream * stream_bytes + offset;
        if (offset % kLineBytes == 0) {
          for (int i = 0; i < Inputs; ++i) Walk::before_reading(operands.in[i] + at);
          Walk::before_writing(operands.out + at);
        }
        Walk::write(operands.out + at, compute(at));
      }
    }
  }
  map_unaligned(body + Walk::kStreams * stream_bytes, end);
  Walk::finish();
}

template <int Inputs, class Formula>
void map(const km_call* call, int64_t bytes, Formula formula) {
  Operands<Inputs> operands{{}, static_cast<uint8_t*>(call->out[0])};
  for (int i = 0; i < Inputs; ++i) operands.in[i] = static_cast<const uint8_t*>(call->in[i]);
  const int64_t traffic = bytes * (Inputs + 1);
  const int team = team_for(traffic, call->threads);
  // In place, the lines are in cache already, and streaming would only evict them.
  const bool streams = traffic >= kStreamingBytes && operands.out != operands.in[0];
  for_each_slice(bytes, kLineBytes, team, [=](Slice slice) {
    if (streams) {
      map_range<StreamingWalk>(operands, slice.begin, slice.end, formula);
    } else if (traffic >= kPrefetchBytes * team) {
      map_range<FarWalk>(operands, slice.begin, slice.end, formula);
    } else {
      map_range<NearWalk>(operands, slice.begin, slice.end, formula);
    }
  });
}

}  // namespace km::KM_ISA

// Moving a case's bytes and nothing else. No one walk is fastest at every size on every CPU, so
// the runner times them all. Buffers are aligned to a cache line.
#pragma once

#include "cpu/simd/elementwise.h"
#include "runtime/limit.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

KM_INLINE void read_line(const uint8_t* line) {
  KM_UNROLL for (int offset = 0; offset < kLineBytes; offset += kVectorBytes) {
    Ints value = load<Ints>(line + offset);
    do_not_optimize(value);
  }
}

// Reads whole lines: the part of the last one that lies past the end is the buffer's guard.
template <class Walk>
KM_INLINE void read_range(const uint8_t* from, int64_t bytes) {
  constexpr int kLines = Walk::kStreams == 1 ? 8 : 1;
  const int64_t pitch = bytes / (Walk::kStreams * kLines * kLineBytes) * kLines * kLineBytes;
  for (int64_t step = 0; step < pitch; step += kLines * kLineBytes) {
    KM_UNROLL for (int i = 0; i < Walk::kStreams * kLines; ++i) {
      const uint8_t* line = from + step + i / kLines * pitch + i % kLines * kLineBytes;
      Walk::before_reading(line);
      read_line(line);
    }
  }
  for (int64_t at = pitch * Walk::kStreams; at < bytes; at += kLineBytes) read_line(from + at);
}

// Some memory systems give more to a loop that idles for `Pause` steps than to one that floods
// them.
template <class Walk, int Reads, int Pause>
KM_INLINE void copy_range(const LimitCall& limit, Slice slice) {
  Operands<Reads> operands{{}, limit.out[0]};
  for (int i = 0; i < Reads; ++i) operands.in[i] = limit.in[i];
  map_range<Walk>(operands, slice.begin, slice.end, [](Ints* inputs) KM_LAMBDA {
    for (int i = 0; i < Reads; ++i) do_not_optimize(inputs[i]);
    KM_UNROLL for (int step = 0; step < Pause; ++step) {
      inputs[0] += inputs[Reads - 1];
      do_not_optimize(inputs[0]);
    }
    return inputs[0];
  });
}

// Buffers of different lengths advance in proportion, so that reads and writes overlap throughout.
template <class Walk>
void move_steps(const LimitCall& limit, int64_t steps, Slice slice) {
  // Lines per step, in fixed point; rounded up so that the last step reaches the end.
  constexpr int kPoint = 28;
  const auto pace = [&](int64_t lines) { return ceil_div(lines << kPoint, steps); };
  int64_t lines[KM_MAX_INPUTS + KM_MAX_OUTPUTS], paces[KM_MAX_INPUTS + KM_MAX_OUTPUTS];
  for (int i = 0; i < limit.reads + limit.writes; ++i) {
    lines[i] = i < limit.reads ? ceil_div(limit.in_bytes[i], kLineBytes)
                               : limit.out_bytes[i - limit.reads] / kLineBytes;
    paces[i] = pace(lines[i]);
  }
  const auto for_lines = [&](int buffer, int64_t step, auto visit) KM_LAMBDA {
    const int64_t end = lesser((step + 1) * paces[buffer] >> kPoint, lines[buffer]) * kLineBytes;
    for (int64_t at = (step * paces[buffer] >> kPoint) * kLineBytes; at < end; at += kLineBytes) {
      visit(at);
    }
  };
  Ints filler = load<Ints>(limit.in[0]);
  do_not_optimize(filler);
  const int64_t pitch = ceil_div(slice.end - slice.begin, Walk::kStreams);
  for (int64_t first = slice.begin; first < slice.begin + pitch; ++first) {
    for (int64_t step = first; step < slice.end; step += pitch) {
      for (int i = 0; i < limit.reads; ++i) {
        for_lines(i, step, [from = limit.in[i]](int64_t at) KM_LAMBDA {
          Walk::before_reading(from + at);
          read_line(from + at);
        });
      }
      for (int i = 0; i < limit.writes; ++i) {
        for_lines(limit.reads + i, step, [&, to = limit.out[i]](int64_t at) KM_LAMBDA {
          Walk::before_writing(to + at);
          KM_UNROLL for (int offset = 0; offset < kLineBytes; offset += kVectorBytes) {
            Walk::write(to + at + offset, filler);
          }
        });
      }
    }
  }
  Walk::finish();
}

template <class Walk, int StepBytes>
void move_unevenly(const LimitCall& limit, int threads) {
  const int64_t steps = greater<int64_t>(limit.longest / StepBytes, threads);
  for_each_slice(steps, 1, threads, [&](Slice slice) { move_steps<Walk>(limit, steps, slice); });
  for (int i = 0; i < limit.writes; ++i) {
    const int64_t tail = limit.out_bytes[i] % kLineBytes;
    if (tail) __builtin_memcpy(limit.out[i] + limit.out_bytes[i] - tail, limit.in[0], tail);
  }
}

template <class Walk>
const char* read_limit(const km_call* call) {
  for (int slot = 0; slot < KM_MAX_INPUTS; ++slot) {
    if (call->ints[slot] == 0) continue;
    const auto* from = static_cast<const uint8_t*>(call->in[slot]);
    for_each_slice(call->ints[slot], kLineBytes, call->threads, [from](Slice slice) KM_LAMBDA {
      read_range<Walk>(from + slice.begin, slice.end - slice.begin);
    });
  }
  return nullptr;
}

template <class Walk, int StepBytes, int Pause = 0>
const char* copy_limit(const km_call* call) {
  const LimitCall limit(call);
  if (!limit.is_uniform() || limit.writes > 1 || limit.reads > 3) {
    move_unevenly<Walk, StepBytes>(limit, call->threads);
    return nullptr;
  }
  for_each_slice(limit.longest, kLineBytes, call->threads, [&](Slice slice) KM_LAMBDA {
    if (limit.reads == 1) copy_range<Walk, 1, Pause>(limit, slice);
    if (limit.reads == 2) copy_range<Walk, 2, Pause>(limit, slice);
    if (limit.reads == 3) copy_range<Walk, 3, Pause>(limit, slice);
  });
  return nullptr;
}

// Not zeros, since some CPUs store those more cheaply than data.
constexpr uint8_t kFiller = 0xA5;

template <class Walk>
void fill_range(uint8_t* to, int64_t bytes) {
  Ints filler = (Ints)splat<Bytes>(kFiller);
  do_not_optimize(filler);
  constexpr int kStepBytes = 4 * kLineBytes;
  const int64_t pitch = bytes / (Walk::kStreams * kStepBytes) * kStepBytes;
  for (int64_t step = 0; step < pitch; step += kStepBytes) {
    KM_UNROLL for (int stream = 0; stream < Walk::kStreams; ++stream) {
      KM_UNROLL for (int offset = 0; offset < kStepBytes; offset += kVectorBytes) {
        uint8_t* at = to + step + stream * pitch + offset;
        if (offset % kLineBytes == 0) Walk::before_writing(at);
        Walk::write(at, filler);
      }
    }
  }
  Walk::finish();
  __builtin_memset(to + pitch * Walk::kStreams, kFiller, bytes - pitch * Walk::kStreams);
}

inline void fill_by_memset(uint8_t* to, int64_t bytes) { __builtin_memset(to, kFiller, bytes); }

template <void (*Fill)(uint8_t*, int64_t)>
const char* write_limit(const km_call* call) {
  for (int slot = 0; slot < KM_MAX_OUTPUTS; ++slot) {
    const int64_t bytes = call->ints[KM_MAX_INPUTS + slot];
    if (bytes == 0) continue;
    auto* to = static_cast<uint8_t*>(call->out[slot]);
    for_each_slice(bytes, kLineBytes, call->threads,
                   [to](Slice slice) { Fill(to + slice.begin, slice.end - slice.begin); });
  }
  return nullptr;
}

inline void add_limits(Registry& registry) {
  registry.add("write_limit", "cached", write_limit<fill_range<NearWalk>>);
  registry.add("write_limit", "prefetched", write_limit<fill_range<FarWalk>>);
  registry.add("write_limit", "four_streams", write_limit<fill_range<Walk<4, true, false>>>);
  registry.add("write_limit", "streaming", write_limit<fill_range<Walk<1, false, true>>>);
  registry.add("write_limit", "streaming_four_streams", write_limit<fill_range<StreamingWalk>>);
  registry.add("write_limit", "memset", write_limit<fill_by_memset>);
  registry.add("read_limit", "one_stream", read_limit<NearWalk>);
  registry.add("read_limit", "eight_streams", read_limit<Walk<8, false, false>>);
  registry.add("read_limit", "eight_streams_prefetched", read_limit<Walk<8, true, false>>);
  registry.add("read_limit", "twelve_streams_prefetched", read_limit<Walk<12, true, false>>);
  registry.add("read_limit", "sixteen_streams_prefetched", read_limit<Walk<16, true, false>>);
  registry.add("copy_limit", "cached", copy_limit<NearWalk, 4096>);
  registry.add("copy_limit", "cached_paced", copy_limit<NearWalk, 1024, 9>);
  registry.add("copy_limit", "prefetched", copy_limit<FarWalk, 1024>);
  registry.add("copy_limit", "prefetched_four_streams", copy_limit<Walk<4, true, false>, 512>);
  registry.add("copy_limit", "streaming", copy_limit<Walk<1, true, true>, 512>);
  registry.add("copy_limit", "streaming_four_streams", copy_limit<StreamingWalk, 512>);
  registry.add("copy_limit", "streaming_paced", copy_limit<StreamingWalk, 1024, 11>);
  registry.add("copy_limit", "streaming_eight_streams", copy_limit<Walk<8, true, true>, 512>);
}

}  // namespace km::KM_ISA

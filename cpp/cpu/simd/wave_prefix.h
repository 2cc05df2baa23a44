#pragma once

#include "cpu/simd/elementwise.h"
#include "ops/wave_prefix.h"

namespace km::KM_ISA {

// A step of Sklansky's scan: the upper half of each run of 2 * Span takes the lower half's last.
template <int Span>
struct LastOfLowerHalf {
  static constexpr int source(int lane) { return lane & Span ? (lane & -Span) - 1 : lane; }
};

template <int Lanes>
struct LastLane {
  static constexpr int source(int) { return Lanes - 1; }
};

template <int Lanes>
struct UpOne {
  static constexpr int source(int lane) { return Lanes - 1 + lane; }
};

template <int Span = 1, class Keys>
KM_INLINE Keys scan_lanes(Keys keys) {
  if constexpr (Span * sizeof keys[0] == sizeof keys) {
    return keys;
  } else {
    return scan_lanes<2 * Span>(greater(keys, shuffle<LastOfLowerHalf<Span>>(keys, keys)));
  }
}

// Scalars under full masks: neighbouring lanes are neighbours in a vector.
template <class Order>
void scan_scalars(const Order order, const WaveCall job, Slice waves, bool streams) {
  using Value = typename Order::Value;
  constexpr int kWaveBytes = kWave * sizeof(Value);
  constexpr int kBytes = kWaveBytes < kVectorBytes ? kWaveBytes : kVectorBytes;
  constexpr int kCount = kBytes / sizeof(Value);
  using Keys = Vector<Value, kBytes>;
  for (int64_t wave = waves.begin * kWaveBytes; wave < waves.end * kWaveBytes; wave += kWaveBytes) {
    Keys carry = splat<Keys>(Order::kIdentity);
    KM_UNROLL for (int offset = 0; offset < kWaveBytes; offset += kBytes) {
      if (offset % kLineBytes == 0)
        __builtin_prefetch(job.in + wave + offset + 2 * kPrefetchDistance);
      const Keys running =
          greater(carry, scan_lanes(order.key(load<Keys>(job.in + wave + offset))));
      const Keys result =
          order.bits(job.is_exclusive ? shuffle<UpOne<kCount>>(carry, running) : running);
      streams ? stream_in_pieces(job.out + wave + offset, result)
              : store(job.out + wave + offset, result);
      carry = shuffle<LastLane<kCount>>(running, running);
    }
  }
}

constexpr int kChunkBytes = kVectorBytes < 32 ? kVectorBytes : 32;

// Any other wave, one lane at a time with its components side by side in a vector. A lane narrower
// than the vector reads and writes past its own end, and the next lane then writes over that.
template <bool HasMasks, class Order>
KM_INLINE void scan_components(const Order order, const WaveCall& job, int64_t wave, uint8_t* out) {
  using Keys = Vector<typename Order::Value, kChunkBytes>;
  const int64_t lane_bytes = job.components * sizeof(typename Order::Value);
  const uint8_t* in = job.in + wave * kWave * lane_bytes;
  Keys history[1 + kWave];
  history[0] = splat<Keys>(Order::kIdentity);
  for (int64_t chunk = 0; chunk < lane_bytes; chunk += kChunkBytes) {
    int64_t at = greater<int64_t>(lesser(chunk, lane_bytes - kChunkBytes), 0);
    Keys running = history[0];
    KM_UNROLL for (int lane = 0; lane < kWave; ++lane, at += lane_bytes) {
      const Keys before =
          HasMasks ? history[1 + previous_lane(job.masks[wave * kWave + lane], lane)] : running;
      running = greater(before, order.key(load<Keys>(in + at)));
      if (HasMasks) history[1 + lane] = running;
      store(out + at, order.bits(job.is_exclusive ? before : running));
    }
  }
}

template <bool HasMasks, class Order>
void scan_waves(const Order order, const WaveCall job, Slice waves, bool streams) {
  constexpr int kStageBytes = 16 << 10;
  const int64_t wave_bytes = kWave * job.components * sizeof(typename Order::Value);
  if (wave_bytes > kStageBytes) {
    for (int64_t wave = waves.begin; wave < waves.end; ++wave) {
      scan_components<HasMasks>(order, job, wave, job.out + wave * wave_bytes);
    }
    return;
  }
  // A wave leaves its stage while the next fills the other: it could not be read back any sooner.
  alignas(kLineBytes) uint8_t stages[2][kStageBytes + kLineBytes];
  for (int64_t wave = waves.begin; wave <= waves.end; ++wave) {
    if (wave < waves.end) scan_components<HasMasks>(order, job, wave, stages[wave & 1]);
    if (wave == waves.begin) continue;
    const int64_t start = (wave - 1) * wave_bytes;
    for (int64_t at = 0; at < wave_bytes; at += kChunkBytes) {
      __builtin_prefetch(job.in + start + at + 2 * wave_bytes + 2 * kPrefetchDistance);
      const auto chunk = load<Vector<int32_t, kChunkBytes>>(stages[~wave & 1] + at);
      streams ? stream_in_pieces(job.out + start + at, chunk) : store(job.out + start + at, chunk);
    }
  }
}

inline const char* tuned_wave_prefix(const km_call* call) {
  return dispatch_wave_prefix(call, [call](auto order) -> const char* {
    const WaveCall job(call);
    const int64_t lane_bytes = job.components * sizeof order.flip, bytes = job.lanes * lane_bytes;
    if (bytes == 0) return nullptr;
    // Waves near the end go value by value, so that no vector reaches past the arrays.
    const int64_t body = greater<int64_t>(bytes - kChunkBytes, 0) / (kWave * lane_bytes);
    const bool streams = 2 * bytes >= kStreamingBytes && is_aligned(job.out, kPieceBytes);
    for_each_slice(body, 2, team_for(2 * bytes, call->threads), [&](Slice waves) {
      if (job.masks) {
        scan_waves<true>(order, job, waves, streams);
      } else if (job.components > 1) {
        scan_waves<false>(order, job, waves, streams);
      } else {
        scan_scalars(order, job, waves, streams);
      }
      if (streams) end_streaming();
    });
    for (int64_t wave = body; wave * kWave < job.lanes; ++wave) {
      for (int64_t c = 0; c < job.components; ++c) scan_in_memory(order, job, wave, c);
    }
    return nullptr;
  });
}

// Leaves the int64 in out[0] alone, or sets it to the first lane whose mask fits no partition.
inline const char* check_masks(const km_call* call) {
  const auto* masks = static_cast<const uint32_t*>(call->in[0]);
  for (int64_t index = 0; index < call->ints[0]; ++index) {
    if (!fits_partition(masks, call->ints[0], index)) {
      *static_cast<int64_t*>(call->out[0]) = index;
      break;
    }
  }
  return nullptr;
}

}  // namespace km::KM_ISA

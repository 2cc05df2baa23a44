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

// The widest vector that a wave fills a whole number of times.
template <class Order, int Least = kWave * sizeof(typename Order::Value)>
using ChunkOf = Vector<typename Order::Value, (Least < kVectorBytes ? Least : kVectorBytes)>;

template <class T>
KM_INLINE void write(uint8_t* to, T value, bool streams) {
  streams ? stream_in_pieces(to, value) : store(to, value);
}

// Scalars under full masks: neighbouring lanes are neighbours in a vector.
template <class Order>
void scan_scalars(const Order order, const WaveCall job, Slice waves, bool streams) {
  using Keys = ChunkOf<Order>;
  constexpr int kWaveBytes = kWave * sizeof order.flip, kBytes = sizeof(Keys);
  constexpr int kCount = kBytes / sizeof order.flip;
  for (int64_t wave = waves.begin * kWaveBytes; wave < waves.end * kWaveBytes; wave += kWaveBytes) {
    Keys carry = splat<Keys>(Order::kIdentity);
    KM_UNROLL for (int offset = 0; offset < kWaveBytes; offset += kBytes) {
      if (offset % kLineBytes == 0)
        __builtin_prefetch(job.in + wave + offset + kFarPrefetchDistance);
      const Keys running =
          greater(carry, scan_lanes(order.key(load<Keys>(job.in + wave + offset))));
      const Keys result =
          order.bits(job.is_exclusive ? shuffle<UpOne<kCount>>(carry, running) : running);
      write(job.out + wave + offset, result, streams);
      carry = shuffle<LastLane<kCount>>(running, running);
    }
  }
}

// For values that are keys already.
template <class Order>
struct AsKeys {
  using Value = typename Order::Value;
  static constexpr Value kIdentity = Order::kIdentity;
  template <class T>
  KM_INLINE T key(T keys) const {
    return keys;
  }
  template <class T>
  KM_INLINE T bits(T keys) const {
    return keys;
  }
};

// Any other wave, one lane at a time with its components side by side in a vector. A lane narrower
// than the vector reads and writes past its own end, and the next lane then writes over that.
template <int Bytes, bool HasMasks, bool IsExclusive, class Order>
KM_INLINE void scan_components(const Order order, const uint8_t* in, const uint32_t* masks,
                               uint8_t* out, int64_t lane_bytes) {
  using Keys = Vector<typename Order::Value, Bytes>;
  Keys history[1 + kWave];
  history[0] = splat<Keys>(Order::kIdentity);
  for (int64_t chunk = 0; chunk < lane_bytes; chunk += Bytes) {
    int64_t at = greater<int64_t>(lesser(chunk, lane_bytes - Bytes), 0);
    Keys running = history[0];
    _Pragma("GCC unroll 4") for (int lane = 0; lane < kWave; ++lane, at += lane_bytes) {
      const Keys before = HasMasks ? history[1 + previous_lane(masks[lane], lane)] : running;
      running = greater(before, order.key(load<Keys>(in + at)));
      if (HasMasks) history[1 + lane] = running;
      store(out + at, order.bits(IsExclusive ? before : running));
    }
  }
}

template <int Bytes, class Order>
void scan_wave(const Order order, const WaveCall& job, int64_t wave, const uint8_t* in,
               uint8_t* out) {
  const int64_t lane_bytes = job.components * sizeof(typename Order::Value);
  const uint32_t* masks = job.masks ? job.masks + wave * kWave : nullptr;
  if (job.is_exclusive) {
    masks ? scan_components<Bytes, true, true>(order, in, masks, out, lane_bytes)
          : scan_components<Bytes, false, true>(order, in, masks, out, lane_bytes);
  } else {
    masks ? scan_components<Bytes, true, false>(order, in, masks, out, lane_bytes)
          : scan_components<Bytes, false, false>(order, in, masks, out, lane_bytes);
  }
}

template <class Order>
void scan_waves(const Order order, const WaveCall job, Slice waves, bool streams) {
  using Value = typename Order::Value;
  using Chunk = ChunkOf<Order>;
  constexpr int kChunkBytes = sizeof(Chunk), kStageBytes = 8 << 10, kLeastBatchBytes = 256;
  const int64_t lane_bytes = job.components * sizeof(Value), wave_bytes = kWave * lane_bytes;
  if (wave_bytes > kStageBytes) {
    for (int64_t wave = waves.begin; wave < waves.end; ++wave) {
      scan_wave<kVectorBytes>(order, job, wave, job.in + wave * wave_bytes,
                              job.out + wave * wave_bytes);
    }
    return;
  }
  // Staged, the keys are made and unmade on whole vectors, and the output can stream.
  alignas(kLineBytes) uint8_t keys[kStageBytes + kLineBytes], scanned[kStageBytes + kLineBytes];
  const int64_t batch = ceil_div(kLeastBatchBytes, wave_bytes);
  for (int64_t first = waves.begin; first < waves.end; first += batch) {
    const int64_t start = first * wave_bytes, bytes = lesser(batch, waves.end - first) * wave_bytes;
    for (int64_t at = 0; at < bytes; at += kChunkBytes) {
      __builtin_prefetch(job.in + start + at + bytes + kFarPrefetchDistance);
      store(keys + at, order.key(load<Chunk>(job.in + start + at)));
    }
    for (int64_t at = 0, wave = first; at < bytes; at += wave_bytes, ++wave) {
      // The narrowest vector that holds a lane crosses fewest cache lines.
      if (lane_bytes <= 16 || kVectorBytes == 16) {
        scan_wave<16>(AsKeys<Order>{}, job, wave, keys + at, scanned + at);
      } else {
        scan_wave < kVectorBytes<32 ? kVectorBytes : 32>(AsKeys<Order>{}, job, wave, keys + at,
                                                         scanned + at);
      }
    }
    for (int64_t at = 0; at < bytes; at += kChunkBytes) {
      write(job.out + start + at, order.bits(load<Chunk>(scanned + at)), streams);
    }
  }
}

constexpr int kShortLaneBytes = 8;

// Under full masks, lanes this short would waste most of a vector. So each pass combines whole
// vectors loaded some lanes apart, and identities in front of each wave keep the waves apart.
template <class Order>
void scan_short_lanes(const Order order, const WaveCall job, Slice waves, bool streams) {
  using Chunk = ChunkOf<Order>;
  constexpr int kStages = 8, kPadBytes = 3 * kLineBytes,
                kPitch = kPadBytes + kWave * kShortLaneBytes;
  const int lane = int(job.components * sizeof order.flip), wave_bytes = kWave * lane;
  const int delay = job.is_exclusive ? lane : 0;
  alignas(kLineBytes) uint8_t even[kStages * kPitch], odd[kStages * kPitch];
  for (size_t at = 0; at < sizeof even; at += sizeof(Chunk)) {
    store(even + at, splat<Chunk>(Order::kIdentity));
    store(odd + at, splat<Chunk>(Order::kIdentity));
  }
  const auto best_of_two = [](const uint8_t* at, int step) KM_LAMBDA {
    return greater(load<Chunk>(at), load<Chunk>(at - step));
  };
  const auto best_of_four = [&](const uint8_t* at, int step) KM_LAMBDA {
    return greater(best_of_two(at, step), best_of_two(at - 2 * step, step));
  };
  // Each pass trails the last by two waves: its loads could not be served from fresher stores,
  // and memory stays busy throughout.
  for (int64_t leader = waves.begin; leader < waves.end + 6; ++leader) {
    const auto pass = [&](int64_t wave, auto visit) KM_LAMBDA {
      if (wave < waves.begin || wave >= waves.end) return;
      for (int at = 0; at < wave_bytes; at += sizeof(Chunk)) {
        visit(wave * wave_bytes + at, int(wave & (kStages - 1)) * kPitch + kPadBytes + at);
      }
    };
    pass(leader, [&](int64_t at, int staged) KM_LAMBDA {
      __builtin_prefetch(job.in + at + kFarPrefetchDistance);
      store(even + staged, order.key(load<Chunk>(job.in + at)));
    });
    pass(leader - 2, [&](int64_t, int staged) KM_LAMBDA {
      store(odd + staged, best_of_four(even + staged - delay, lane));
    });
    pass(leader - 4, [&](int64_t, int staged)
                         KM_LAMBDA { store(even + staged, best_of_four(odd + staged, 4 * lane)); });
    pass(leader - 6, [&](int64_t at, int staged) KM_LAMBDA {
      write(job.out + at, order.bits(best_of_two(even + staged, 16 * lane)), streams);
    });
  }
}

inline const char* tuned_wave_prefix(const km_call* call) {
  return dispatch_wave_prefix(call, [call](auto order) -> const char* {
    const WaveCall job(call);
    const int64_t lane_bytes = job.components * sizeof order.flip, bytes = job.lanes * lane_bytes;
    if (bytes == 0) return nullptr;
    const int64_t body = job.lanes / kWave;
    const bool streams = 2 * bytes >= kStreamingBytes && is_aligned(job.out, kPieceBytes);
    for_each_slice(body, 2, team_for(2 * bytes, call->threads), [&](Slice waves) {
      if (job.masks || lane_bytes > kShortLaneBytes) {
        scan_waves(order, job, waves, streams);
      } else if (job.components > 1) {
        scan_short_lanes(order, job, waves, streams);
      } else {
        scan_scalars(order, job, waves, streams);
      }
      if (streams) end_streaming();
    });
    for (int64_t c = 0; job.lanes % kWave && c < job.components; ++c)
      scan_in_memory(order, job, body, c);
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

#pragma once

#include "cpu/simd/elementwise.h"
#include "cpu/simd/output.h"
#include "ops/wave_prefix/formula.h"
#include "runtime/registry.h"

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

// `Lanes` is the same vector, cut into lanes that each hold all their components.
template <class Lanes, class Pattern, class Keys>
KM_INLINE Keys move_lanes(Keys a, Keys b) {
  return (Keys)shuffle<Pattern>((Lanes)a, (Lanes)b);
}

template <class Lanes, int Span = 1, class Keys>
KM_INLINE Keys scan_lanes(Keys keys) {
  if constexpr (Span * sizeof Lanes{}[0] == sizeof keys) {
    return keys;
  } else {
    const Keys lower = move_lanes<Lanes, LastOfLowerHalf<Span>>(keys, keys);
    return scan_lanes<Lanes, 2 * Span>(greater(keys, lower));
  }
}

// The widest vector that a wave fills a whole number of times.
template <class Order, int Least = kWave * sizeof(typename Order::Value)>
using ChunkOf = Vector<typename Order::Value, (Least < kVectorBytes ? Least : kVectorBytes)>;

// Spreads lanes of `bytes` to the size of `Lane`, and packs them again, 16 bytes at a time.
template <class Lane>
class Padding {
 public:
  KM_INLINE explicit Padding(int bytes) : piece_bytes_(kPieceBytes / kSize * bytes) {
    for (int i = 0; i < kVectorBytes; ++i) {
      const int at = i % kPieceBytes;
      spreading_[i] = at / kSize * bytes + at % kSize;
      packing_[i] = (at / bytes * kSize + at % bytes) % kPieceBytes;
    }
  }

  // Both touch a few bytes past the last lane.
  KM_INLINE Bytes load(const uint8_t* from) const {
    return permute_pieces(load_pieces(from, piece_bytes_), spreading_);
  }
  KM_INLINE void store(uint8_t* to, Bytes lanes) const {
    store_pieces(to, piece_bytes_, permute_pieces(lanes, packing_));
  }

 private:
  static constexpr int kSize = sizeof(Lane);
  int piece_bytes_;
  Bytes spreading_, packing_;
};

// Under full masks, lanes that fit in a `Lane` are neighbours in a vector.
template <class Lane, bool IsPadded, class Order>
void scan_short_lanes(const Order order, const WaveCall job, Slice waves, bool streams) {
  using Keys = ChunkOf<Order, kWave * sizeof(Lane)>;
  using Lanes = Vector<Lane, sizeof(Keys)>;
  constexpr int kCount = sizeof(Keys) / sizeof(Lane);
  const int lane_bytes = IsPadded ? job.components * sizeof order.flip : sizeof(Lane);
  const int64_t wave_bytes = kWave * lane_bytes;
  const Padding<Lane> padding(lane_bytes);
  Output::Stage stage;
  Output output(job.out + waves.begin * wave_bytes, streams, !IsPadded, stage);
  for (int64_t wave = waves.begin; wave < waves.end; ++wave) {
    Keys carry = splat<Keys>(Order::kIdentity);
    KM_UNROLL for (int lane = 0; lane < kWave; lane += kCount) {
      const uint8_t* from = job.in + wave * wave_bytes + lane * lane_bytes;
      if (lane * sizeof(Lane) % kLineBytes == 0) __builtin_prefetch(from + kFarPrefetchDistance);
      Keys values;
      if constexpr (IsPadded) {
        values = (Keys)padding.load(from);
      } else {
        values = load<Keys>(from);
      }
      const Keys running = greater(carry, scan_lanes<Lanes>(order.key(values)));
      const Keys result =
          order.bits(job.is_exclusive ? move_lanes<Lanes, UpOne<kCount>>(carry, running) : running);
      if constexpr (IsPadded) {
        padding.store(output.room() + lane * lane_bytes, (Bytes)result);
      } else {
        output.put(result);
      }
      carry = move_lanes<Lanes, LastLane<kCount>>(running, running);
    }
    if (IsPadded) output.advance(wave_bytes);
  }
  output.finish();
}

template <class Order>
void scan_slowly(const Order order, const WaveCall& job, int64_t wave) {
  for (int64_t c = 0; c < job.components; ++c) scan_in_memory(order, job, wave, c);
}

// Finds the narrowest integer, from `Lane` up, that holds a lane.
template <class Lane, class Order>
void scan_in_vectors(const Order order, const WaveCall& job, Slice waves, bool streams) {
  const size_t lane_bytes = job.components * sizeof order.flip;
  if (lane_bytes == sizeof(Lane)) return scan_short_lanes<Lane, false>(order, job, waves, streams);
  if constexpr (sizeof(Lane) < sizeof(int64_t)) {
    using Wider = std::conditional_t<sizeof(Lane) == 1, int16_t,
                                     std::conditional_t<sizeof(Lane) == 2, int32_t, int64_t>>;
    if (lane_bytes > sizeof(Lane)) return scan_in_vectors<Wider>(order, job, waves, streams);
  }
  if constexpr (sizeof(Lane) > 2 * sizeof order.flip) {
    if (waves.begin == waves.end) return;
    // The last wave has nothing after it that padding may touch.
    --waves.end;
    scan_short_lanes<Lane, true>(order, job, waves, streams);
    scan_slowly(order, job, waves.end);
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
template <int Width, bool HasMasks, bool IsExclusive, class Order>
KM_INLINE void scan_components(const Order order, const uint8_t* in, const uint32_t* masks,
                               uint8_t* out, int64_t lane_bytes) {
  using Keys = Vector<typename Order::Value, Width>;
  Keys history[1 + kWave];
  history[0] = splat<Keys>(Order::kIdentity);
  for (int64_t chunk = 0; chunk < lane_bytes; chunk += Width) {
    int64_t at = greater<int64_t>(lesser(chunk, lane_bytes - Width), 0);
    Keys running = history[0];
    _Pragma("GCC unroll 4") for (int lane = 0; lane < kWave; ++lane, at += lane_bytes) {
      const Keys before = HasMasks ? history[1 + previous_lane(masks[lane], lane)] : running;
      running = greater(before, order.key(load<Keys>(in + at)));
      if (HasMasks) history[1 + lane] = running;
      store(out + at, order.bits(IsExclusive ? before : running));
    }
  }
}

template <int Width, class Order>
void scan_wave(const Order order, const WaveCall& job, int64_t wave, const uint8_t* in,
               uint8_t* out) {
  const int64_t lane_bytes = job.components * sizeof(typename Order::Value);
  const uint32_t* masks = job.masks ? job.masks + wave * kWave : nullptr;
  if (job.is_exclusive) {
    masks ? scan_components<Width, true, true>(order, in, masks, out, lane_bytes)
          : scan_components<Width, false, true>(order, in, masks, out, lane_bytes);
  } else {
    masks ? scan_components<Width, true, false>(order, in, masks, out, lane_bytes)
          : scan_components<Width, false, false>(order, in, masks, out, lane_bytes);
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
  Output::Stage stage;
  Output output(job.out + waves.begin * wave_bytes, streams, true, stage);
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
      output.put(order.bits(load<Chunk>(scanned + at)));
    }
  }
  output.finish();
}

inline const char* tuned_wave_prefix(const km_call* call) {
  return dispatch_wave_prefix(call, [call](auto order) -> const char* {
    const WaveCall job(call);
    const int64_t lane_bytes = job.components * sizeof order.flip, bytes = job.lanes * lane_bytes;
    if (bytes == 0) return nullptr;
    const int64_t body = job.lanes / kWave;
    const bool streams = 2 * bytes >= kStreamingBytes;
    for_each_slice(body, 2, team_for(2 * bytes, call->threads), [&](Slice waves) {
      if (job.masks || lane_bytes > int64_t{sizeof(int64_t)}) {
        scan_waves(order, job, waves, streams);
      } else {
        scan_in_vectors<decltype(order.flip)>(order, job, waves, streams);
      }
    });
    if (job.lanes % kWave) scan_slowly(order, job, body);
    return nullptr;
  });
}

inline void add_wave_prefix_simd(Registry& registry) {
  registry.add("wave_prefix", "tuned", tuned_wave_prefix);
}

}  // namespace km::KM_ISA

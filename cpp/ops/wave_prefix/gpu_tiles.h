// A block copies whole waves to shared memory, where a thread scans one component of one wave.
// That takes any masks and components, and costs less for each value than shuffles do.
#pragma once

#include "gpu/divisor.h"
#include "gpu/memory.h"
#include "ops/wave_prefix/formula.h"

namespace km::gpu {

constexpr int kTileThreads = 128;

struct Tiling {
  int waves;       // In a block.
  int wave_pitch;  // Bytes in shared memory, padded so that neighbouring threads use other banks.
  Divisor wave_bytes;
  Divisor components;
  bool is_aligned;

  Tiling(int count, int value_bytes, bool aligned)
      : waves(kTileThreads / count),
        wave_pitch(kWave * count * value_bytes + int(ceil_div(count * value_bytes, 4)) * 4),
        wave_bytes(kWave * count * value_bytes),
        components(count),
        is_aligned(aligned) {}

  // Where the byte at `offset` of the block's values lies in shared memory.
  KM_DEVICE int place(int offset) const {
    return offset + wave_bytes.divide(offset) * (wave_pitch - wave_bytes.value);
  }
};

// Calls `visit(i, offset)` for up to `Most` units of this thread among the first `bytes`.
template <int Most, class Visit>
KM_DEVICE void for_own_units(int bytes, Visit visit) {
#pragma unroll
  for (int i = 0; i < Most; ++i) {
    const int offset = (i * kTileThreads + threadIdx.x) * kUnit;
    if (offset < bytes) visit(i, offset);
  }
}

// Calls `take(index, from[index])` for this thread's share of a tile's values. Loads come in
// batches, or each would wait for the store before it.
template <class T, class Take>
KM_DEVICE void read_one_by_one(const T* from, int count, Take take) {
  constexpr int kBatch = 16;
  for (int first = threadIdx.x; first < count; first += kBatch * kTileThreads) {
    T values[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      values[i] = first + i * kTileThreads < count ? from[first + i * kTileThreads] : 0;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * kTileThreads < count) take(first + i * kTileThreads, values[i]);
    }
  }
}

template <class Order, bool HasMasks>
__global__ void __launch_bounds__(kTileThreads)
    scan_in_tiles(const Order order, const WaveCall job, const Tiling tiling) {
  using Value = typename Order::Value;
  constexpr int kUnitsEach = kWave * sizeof(Value) / kUnit, kMaskUnitsEach = kWave * 4 / kUnit;
  constexpr int kPiece = sizeof(Value) == 8 ? 8 : 4, kPreviousPitch = kWave + 4;
  alignas(8) __shared__ uint8_t tile[kTileThreads * (kWave * sizeof(Value) + kPiece)];
  alignas(4) __shared__ int8_t previous[HasMasks ? kTileThreads * kPreviousPitch : 1];

  const int64_t first_wave = int64_t{blockIdx.x} * tiling.waves;
  const int lanes = int(lesser<int64_t>(job.lanes - first_wave * kWave, tiling.waves * kWave));
  const int stride = tiling.components.value, bytes = lanes * stride * sizeof(Value);
  const uint8_t* in = job.in + first_wave * tiling.wave_bytes.value;
  const uint32_t* masks = HasMasks ? job.masks + first_wave * kWave : nullptr;
  const bool in_units = tiling.is_aligned && lanes % kWave == 0;
  const auto previous_of = [](int lane) {
    return previous + lane + lane / kWave * (kPreviousPitch - kWave);
  };
  const auto value_at = [&](int offset) {
    return reinterpret_cast<Value*>(tile + tiling.place(offset));
  };

  if (in_units) {
    Words<kUnit> loaded[kUnitsEach], fours[kMaskUnitsEach];
    for_own_units<kUnitsEach>(
        bytes, [&](int i, int offset) { loaded[i] = Words<kUnit>::load<kUnit>(in + offset); });
    if constexpr (HasMasks) {
      for_own_units<kMaskUnitsEach>(lanes * 4, [&](int i, int offset) {
        fours[i] = Words<kUnit>::load<kUnit>(reinterpret_cast<const uint8_t*>(masks) + offset);
      });
      for_own_units<kMaskUnitsEach>(lanes * 4, [&](int i, int offset) {
        uint32_t packed = 0;
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          const int lane = threadIdx.x * 4 % kWave + k;
          packed |= uint32_t{uint8_t(previous_lane(fours[i].word[k], lane))} << 8 * k;
        }
        *reinterpret_cast<uint32_t*>(previous_of(offset / 4)) = packed;
      });
    }
    for_own_units<kUnitsEach>(bytes, [&](int i, int offset) {
      loaded[i].template store<kPiece>(tile + tiling.place(offset));
    });
  } else {
    read_one_by_one(reinterpret_cast<const Value*>(in), lanes * stride,
                    [&](int index, Value value) { *value_at(index * sizeof(Value)) = value; });
    if constexpr (HasMasks) {
      read_one_by_one(masks, lanes, [&](int lane, uint32_t mask) {
        *previous_of(lane) = int8_t(previous_lane(mask, lane % kWave));
      });
      if (int(threadIdx.x) < (-lanes & (kWave - 1))) *previous_of(lanes + threadIdx.x) = -1;
    }
  }
  __syncthreads();

  // A short wave is scanned whole: what lies past its end reaches no lane before it.
  const int wave = tiling.components.divide(threadIdx.x);
  if (wave * kWave < lanes) {
    Value* column =
        reinterpret_cast<Value*>(tile + wave * tiling.wave_pitch) + (threadIdx.x - wave * stride);
    if constexpr (HasMasks) {
      const int8_t* own = previous_of(wave * kWave);
      scan_partitions(order, column, column, stride, kWave, job.is_exclusive,
                      [own](int lane) { return own[lane]; });
    } else if (job.is_exclusive) {
      scan_column(order, column, column, stride, kWave, true);
    } else {
      scan_column(order, column, column, stride, kWave, false);
    }
  }
  __syncthreads();

  uint8_t* out = job.out + (in - job.in);
  if (in_units) {
    for_own_units<kUnitsEach>(bytes, [&](int, int offset) {
      Words<kUnit>::load<kPiece>(tile + tiling.place(offset)).template store<kUnit>(out + offset);
    });
  } else {
#pragma unroll 8
    for (int offset = threadIdx.x * sizeof(Value); offset < bytes;
         offset += kTileThreads * sizeof(Value)) {
      *reinterpret_cast<Value*>(out + offset) = *value_at(offset);
    }
  }
}

}  // namespace km::gpu

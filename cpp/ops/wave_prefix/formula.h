// wave_prefix: running minima or maxima of [lanes, components], within each run of 32 lanes.
#pragma once

#include <type_traits>

#include "abi/kernelmark.h"
#include "runtime/portable.h"

namespace km {

// Part of the operation's meaning, and the same on hardware with wider waves.
constexpr int kWave = 32;

enum class NumberKind { kSigned, kUnsigned, kFloat };

// Maps each type's bits to signed keys such that min and max both become max. `Value` is the
// signed integer of the type's width; the methods also take vectors of it.
template <class Integer, bool IsFloat>
struct KeyOrder {
  using Value = Integer;
  static constexpr int kTopBit = sizeof(Value) * 8 - 1;
  static constexpr auto kMagnitudes = Value(~uint64_t{0} >> (64 - kTopBit));
  static constexpr auto kLowest = Value(~kMagnitudes);
  static constexpr int kMantissaBits = kTopBit == 15 ? 10 : kTopBit == 31 ? 23 : 52;
  static constexpr auto kInfinity = Value(int64_t{kMagnitudes} >> kMantissaBits << kMantissaBits);
  static constexpr Value kIdentity = IsFloat ? Value(~kInfinity) : kLowest;

  Value flip;

  // NaN becomes the identity, and -0 lies below +0.
  template <class T>
  KM_INLINE T key(T bits) const {
    if constexpr (IsFloat) {
      const T ordered = T(bits ^ (bits >> kTopBit & kMagnitudes) ^ flip);
      return T(bits & kMagnitudes) > kInfinity ? T(splat<T>(kIdentity)) : ordered;
    } else {
      return T(bits ^ flip);
    }
  }

  template <class T>
  KM_INLINE T bits(T key) const {
    const T ordered = T(key ^ flip);
    if constexpr (IsFloat) return T(ordered ^ (ordered >> kTopBit & kMagnitudes));
    return ordered;
  }
};

struct WaveCall {
  const uint8_t* in;
  const uint32_t* masks;  // Null when each wave is one partition.
  uint8_t* out;
  int64_t lanes;
  int64_t components;
  bool is_exclusive;

  KM_INLINE explicit WaveCall(const km_call* call)
      : in(static_cast<const uint8_t*>(call->in[0])),
        masks(static_cast<const uint32_t*>(call->in[1])),
        out(static_cast<uint8_t*>(call->out[0])),
        lanes(call->ints[0]),
        components(call->ints[1]),
        is_exclusive(call->ints[5] != 0) {}

  KM_INLINE int lanes_of(int64_t wave) const {
    return int(lesser<int64_t>(lanes - wave * kWave, kWave));
  }
};

// Returns `launch(KeyOrder{...})` for ints[2] bytes of NumberKind ints[3]; ints[4] is 1 for max.
template <class Launch>
const char* dispatch_wave_prefix(const km_call* call, Launch launch) {
  const auto kind = NumberKind(call->ints[3]);
  const auto of_width = [&](auto zero) -> const char* {
    using Value = decltype(zero);
    const Value flip = call->ints[4] ? 0 : -1;
    if constexpr (sizeof(Value) > 1) {
      if (kind == NumberKind::kFloat) return launch(KeyOrder<Value, true>{flip});
    }
    using Order = KeyOrder<Value, false>;
    return launch(Order{Value(kind == NumberKind::kUnsigned ? flip ^ Order::kLowest : flip)});
  };
  switch (call->ints[2]) {
    case 1:
      return of_width(int8_t{});
    case 2:
      return of_width(int16_t{});
    case 4:
      return of_width(int32_t{});
    default:
      return of_width(int64_t{});
  }
}

// The highest set bit, or -1.
KM_INLINE int highest_lane(uint32_t lanes) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return 31 - __clz(lanes);
#else
  return 62 - __builtin_clzll(uint64_t{lanes} * 2 + 1);
#endif
}

// The nearest lower lane of the same partition, or -1.
KM_INLINE int previous_lane(uint32_t mask, int lane) {
  return highest_lane(mask & ((1u << lane) - 1));
}

// Masks form a partition when each holds its own lane and equals that of the lane before it in
// the mask, the first looking to the last. Lanes past the end of the data do not count.
KM_INLINE bool fits_partition(const uint32_t* masks, int64_t lanes, int64_t index) {
  const int lane = int(index % kWave);
  const uint32_t live = ~0u >> (kWave - lesser<int64_t>(lanes - (index - lane), kWave));
  const uint32_t mask = masks[index] & live;
  if (!(mask >> lane & 1)) return false;
  const int previous = previous_lane(mask, lane);
  return (masks[index - lane + (previous < 0 ? highest_lane(mask) : previous)] & live) == mask;
}

// Scans one component of one wave, whose values lie `stride` apart. `in` may be `out`.
template <class Order, class Value, class Stride>
KM_INLINE void scan_column(Order order, const Value* in, Value* out, Stride stride, int lanes,
                           bool is_exclusive) {
  // Loads come in batches, since they could not pass the stores.
  constexpr int kBatch = 8;
  Value running = Order::kIdentity;
  for (int first = 0; first < lanes; first += kBatch) {
    Value keys[kBatch];
    for (int i = 0; i < kBatch; ++i)
      keys[i] = first + i < lanes ? order.key(in[(first + i) * stride]) : 0;
    for (int i = 0; i < kBatch; ++i) {
      const Value before = running;
      running = greater(running, keys[i]);
      if (first + i < lanes)
        out[(first + i) * stride] = order.bits(is_exclusive ? before : running);
    }
  }
}

// The same, where `previous(lane)` is the lane before it in its partition, or -1.
template <class Order, class Value, class Stride, class Previous>
KM_INLINE void scan_partitions(Order order, const Value* in, Value* out, Stride stride, int lanes,
                               bool is_exclusive, Previous previous) {
  const auto before = [&](int lane) {
    const int source = previous(lane);
    return source < 0 ? Order::kIdentity : order.key(out[source * stride]);
  };
  for (int lane = 0; lane < lanes; ++lane) {
    out[lane * stride] = order.bits(greater(before(lane), order.key(in[lane * stride])));
  }
  if (!is_exclusive) return;
  for (int lane = lanes - 1; lane >= 0; --lane) out[lane * stride] = order.bits(before(lane));
}

template <class Order>
KM_INLINE void scan_in_memory(Order order, const WaveCall& job, int64_t wave, int64_t component) {
  using Value = typename Order::Value;
  const int64_t first = wave * kWave * job.components + component;
  const Value* in = reinterpret_cast<const Value*>(job.in) + first;
  Value* out = reinterpret_cast<Value*>(job.out) + first;
  const int lanes = job.lanes_of(wave);
  if (!job.masks) return scan_column(order, in, out, job.components, lanes, job.is_exclusive);
  scan_partitions(order, in, out, job.components, lanes, job.is_exclusive,
                  [&](int lane) { return previous_lane(job.masks[wave * kWave + lane], lane); });
}

}  // namespace km

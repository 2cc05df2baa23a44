// Exchanging values among the lanes of a hardware wave. Callers name the size of their groups, so
// an MX block or a scan of 32 elements stays apart from its neighbour in a wave of 64.
#pragma once

#include "gpu/runtime.h"

namespace km::gpu {

// For device code alone: one build may serve GPUs of both widths.
#if defined(__GFX8__) || defined(__GFX9__)
constexpr int kWaveLanes = 64;
#else
constexpr int kWaveLanes = 32;
#endif
constexpr uint64_t kWholeWave = ~uint64_t{0} >> (64 - kWaveLanes);

// Every lane of the wave must take part. AMD's shuffles take a mask only from HIP 7 on.
#if defined(__HIP_PLATFORM_AMD__) && HIP_VERSION_MAJOR < 7
#define KM_SHUFFLE(name, ...) name(__VA_ARGS__)
#else
#define KM_SHUFFLE(name, ...) name##_sync(kWholeWave, __VA_ARGS__)
#endif

template <class T>
KM_DEVICE T shuffle_xor(T value, int distance) {
  return KM_SHUFFLE(__shfl_xor, value, distance);
}

// Within each aligned group of `Lanes` lanes: the value of lane `source` modulo `Lanes`.
template <int Lanes, class T>
KM_DEVICE T shuffle(T value, int source) {
  static_assert(Lanes <= kWaveLanes);
  return T(KM_SHUFFLE(__shfl, +value, source, Lanes));
}

// The value `distance` lanes lower in the group, or the lane's own where there is none.
template <int Lanes, class T>
KM_DEVICE T shuffle_up(T value, int distance) {
  static_assert(Lanes <= kWaveLanes);
  return KM_SHUFFLE(__shfl_up, value, distance, Lanes);
}

// Combines each aligned group of `Lanes` lanes, and gives the result to all of them.
template <int Lanes, class T, class Combine>
KM_DEVICE T fold_lanes(T value, Combine combine) {
  static_assert(Lanes <= kWaveLanes);
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}

}  // namespace km::gpu

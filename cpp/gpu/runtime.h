// The differences between CUDA and HIP, and launching a kernel on a call's stream.
#pragma once

#include "core/kernelmark.h"
#include "core/portable.h"

#if defined(KM_HIP)
#include <hip/hip_runtime.h>
#define KM_GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define KM_GPU(name) cuda##name
#endif

// NVIDIA's compute capability times 100 in device code, and 0 in all other code.
#if defined(__CUDA_ARCH__)
#define KM_SM __CUDA_ARCH__
#else
#define KM_SM 0
#endif

#define KM_DEVICE __device__ __forceinline__

namespace km::gpu {

using Stream = KM_GPU(Stream_t);

inline const char* error_text(KM_GPU(Error_t) status) {
  return status == KM_GPU(Success) ? nullptr : KM_GPU(GetErrorString)(status);
}

// How many threads the GPU holds at once. It only steers tuning, so the first GPU's serves all.
inline int resident_threads() {
  static const int threads = [] {
    int device = 0, processors = 1, each = 1024;
    (void)KM_GPU(GetDevice)(&device);
#if defined(KM_HIP)
    (void)hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, device);
    (void)hipDeviceGetAttribute(&each, hipDeviceAttributeMaxThreadsPerMultiProcessor, device);
#else
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
    cudaDeviceGetAttribute(&each, cudaDevAttrMaxThreadsPerMultiProcessor, device);
#endif
    return processors * each;
  }();
  return threads;
}

#if defined(__CUDACC__) || defined(__HIPCC__)
constexpr int64_t kMaxBlocks = 0x7FFFFFFF;

// Large blocks keep neighbouring accesses together in time, which memory rewards, but a small job
// must still spread over the whole GPU.
inline int block_size_for(int64_t threads, int largest) {
  return threads >= 1 << 19 ? largest : lesser(largest, 128);
}

template <class... Parameters, class... Arguments>
const char* launch(void (*kernel)(Parameters...), int64_t blocks, int threads, const km_call* call,
                   Arguments... arguments) {
  if (blocks == 0) return nullptr;
  if (blocks > kMaxBlocks) return "the array needs more blocks than one launch can have";
  kernel<<<unsigned(blocks), threads, 0, static_cast<Stream>(call->stream)>>>(arguments...);
  return error_text(KM_GPU(GetLastError)());
}

// Every lane of the wave must take part. Distances under 32 keep to groups of 32 lanes, so the
// result is the same on waves of 64.
template <class T>
KM_DEVICE T shuffle_xor(T value, int distance) {
#if defined(__HIP_PLATFORM_AMD__)
  return __shfl_xor(value, distance);
#else
  return __shfl_xor_sync(0xFFFFFFFF, value, distance);
#endif
}

// Within each aligned group of `Lanes` lanes: the value of lane `source` modulo `Lanes`.
template <int Lanes, class T>
KM_DEVICE T shuffle(T value, int source) {
#if defined(__HIP_PLATFORM_AMD__)
  return T(__shfl(+value, source & (Lanes - 1), Lanes));
#else
  return T(__shfl_sync(0xFFFFFFFF, +value, source, Lanes));
#endif
}

// The value `distance` lanes lower in the group, or the lane's own where there is none.
template <int Lanes, class T>
KM_DEVICE T shuffle_up(T value, int distance) {
#if defined(__HIP_PLATFORM_AMD__)
  return __shfl_up(value, distance, Lanes);
#else
  return __shfl_up_sync(0xFFFFFFFF, value, distance, Lanes);
#endif
}

// Combines each aligned group of `Lanes` lanes, and gives the result to all of them.
template <int Lanes, class T, class Combine>
KM_DEVICE T fold_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}
#endif

}  // namespace km::gpu

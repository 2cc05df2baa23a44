// The differences between CUDA and HIP, and launching a kernel on a call's stream.
#pragma once

#include "abi/kernelmark.h"
#include "runtime/portable.h"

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

// Whether this is device code for an AMD GPU.
#if defined(__HIP_PLATFORM_AMD__) && defined(__HIP_DEVICE_COMPILE__)
#define KM_AMD 1
#else
#define KM_AMD 0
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
// AMD's dispatch packet counts a launch's threads, not its blocks, in 32 bits.
inline int64_t most_blocks_of([[maybe_unused]] int threads) {
#if defined(__HIP_PLATFORM_AMD__)
  return UINT32_MAX / threads;
#else
  return INT32_MAX;
#endif
}

// Large blocks keep neighbouring accesses together in time, which memory rewards, but a small job
// must still spread over the whole GPU.
inline int block_size_for(int64_t threads, int largest) {
  return threads >= 1 << 19 ? largest : lesser(largest, 128);
}

template <class... Parameters, class... Arguments>
const char* launch(void (*kernel)(Parameters...), int64_t blocks, int threads, const km_call* call,
                   Arguments... arguments) {
  if (blocks == 0) return nullptr;
  if (blocks > most_blocks_of(threads)) return "the array is too large for one launch";
  const auto stream = static_cast<Stream>(call->stream);
#if defined(KM_HIP)
  hipLaunchKernelGGL(kernel, unsigned(blocks), threads, 0, stream, arguments...);
#else
  kernel<<<unsigned(blocks), threads, 0, stream>>>(arguments...);
#endif
  return error_text(KM_GPU(GetLastError)());
}
#endif

}  // namespace km::gpu

// Stands in for HIP's header, so that the device code for an AMD GPU with 64 lanes runs on the
// host. The shuffles are AMD's own; only the instructions under them are emulated.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "waves.h"

#define __HIPCC__ 1
#define __HIP_PLATFORM_AMD__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __GFX9__ 1
#define __AMDGCN_WAVEFRONT_SIZE emulator::kLanes

#define __host__
#define __device__
#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(threads)

using emulator::blockDim;
using emulator::blockIdx;
using emulator::gridDim;
using emulator::threadIdx;

// Aligned as on the GPU, so that the sanitizer sees a misaligned access.
template <class T>
struct alignas(2 * sizeof(T)) Two {
  T x, y;
};
template <class T>
struct alignas(4 * sizeof(T)) Four {
  T x, y, z, w;
};
using uint2 = Two<uint32_t>;
using float2 = Two<float>;
using uint4 = Four<uint32_t>;
using float4 = Four<float>;
inline uint2 make_uint2(uint32_t x, uint32_t y) { return {x, y}; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline uint4 make_uint4(uint32_t x, uint32_t y, uint32_t z, uint32_t w) { return {x, y, z, w}; }

inline float flushed(float x) { return std::fabs(x) < FLT_MIN ? std::copysign(0.0f, x) : x; }
inline float __builtin_amdgcn_exp2f(float x) { return flushed(std::exp2(x)); }
inline float __builtin_amdgcn_rcpf(float x) { return flushed(1 / flushed(x)); }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint32_t(uint64_t{a} * b >> 32); }
inline int __clz(uint32_t bits) { return bits ? __builtin_clz(bits) : 32; }
inline void atomicMin(unsigned long long* at, unsigned long long x) { *at = std::min(*at, x); }
inline void __syncthreads() { emulator::wait_for_block(); }

inline unsigned __lane_id() { return threadIdx.x % emulator::kLanes; }
inline int __builtin_amdgcn_ds_bpermute(int byte, int value) {
  return emulator::exchange(value, unsigned(byte) / 4 % emulator::kLanes);
}
// Named by AMD's header, but used by no kernel.
int __builtin_amdgcn_ds_permute(int, int);
int __builtin_amdgcn_ds_swizzle(int, int);
int __builtin_amdgcn_mov_dpp(int, int, int, int, bool);

#include <hip/amd_detail/amd_warp_functions.h>
#include <hip/hip_version.h>

using hipStream_t = void*;
using hipError_t = const char*;
constexpr hipError_t hipSuccess = nullptr;
inline hipError_t hipGetLastError() { return emulator::take_fault(); }
inline const char* hipGetErrorString(hipError_t error) { return error; }

// Each attribute is its own value, which is an MI300X's.
enum hipDeviceAttribute_t {
  hipDeviceAttributeMultiprocessorCount = 304,
  hipDeviceAttributeMaxThreadsPerMultiProcessor = 2048
};
inline hipError_t hipGetDevice(int*) { return hipSuccess; }
inline hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
  *value = attribute;
  return hipSuccess;
}

template <class Kernel, class... Arguments>
void hipLaunchKernelGGL(Kernel kernel, unsigned blocks, unsigned threads, int, hipStream_t,
                        Arguments... arguments) {
  const auto thread = [&] { kernel(arguments...); };
  emulator::run_grid(
      blocks, threads, [](const void* body) { (*static_cast<decltype(&thread)>(body))(); },
      &thread);
}

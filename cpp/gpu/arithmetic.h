// What the CUDA loops for the arithmetic limit share.
#pragma once

#include "gpu/runtime.h"
#include "runtime/registry.h"

namespace km::gpu {

// Those for the current device. A format with none is left to the vendor's library.
void add_arithmetic_loops(Registry& registry);
void add_wgmma_loops(Registry& registry);

#if defined(__CUDACC__)
inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0, value = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

// Random numbers of both signs, for a float between 1/8 and 2. Zeros would draw less power than
// real data does, and so run at clocks that no product keeps.
template <uint32_t RandomBits, uint32_t SetBits>
struct Operands {
  static KM_DEVICE uint32_t word(uint32_t index) {
    uint32_t bits = (index + 1) * 0x9E3779B9u;
    bits = (bits ^ bits >> 15) * 0x85EBCA6Bu;
    return ((bits ^ bits >> 13) & RandomBits) | SetBits;
  }
};
using Fp32Operands = Operands<0x81FFFFFF, 0x3E000000>;
using Bf16Operands = Operands<0x81FF81FF, 0x3E003E00>;
using Fp16Operands = Operands<0x8FFF8FFF, 0x30003000>;
using Fp8Operands = Operands<0x9F9F9F9F, 0x20202020>;
using Int8Operands = Operands<0xFFFFFFFF, 0>;

// All but never stores, yet it makes the compiler compute every sum.
template <class Sum, int Count>
KM_DEVICE void keep(const Sum (&sums)[Count], uint32_t* sink) {
  Sum total = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) total += sums[i];
  if (total == Sum(0x1E3779)) *sink = 0;
}

constexpr int kLoopThreads = 256;

// `oldest` is the first architecture with the loop's instruction. Code for an older one is empty,
// yet the driver would run it on a newer GPU.
template <void (*Kernel)(uint32_t*), int BlocksPerProcessor>
void add_loop(Registry& registry, const char* format, const char* name, int oldest,
              double flops_per_block) {
  static int blocks;
  blocks = BlocksPerProcessor * device_attribute(cudaDevAttrMultiProcessorCount);
  cudaFuncAttributes built{};
  if (cudaFuncGetAttributes(&built, Kernel) != cudaSuccess || built.ptxVersion < oldest) {
    cudaGetLastError();
    return registry.lack_loop(format);
  }
  const km_kernel kernel = [](const km_call* call) {
    return launch(Kernel, blocks, kLoopThreads, call, static_cast<uint32_t*>(call->scratch));
  };
  registry.add_loop(format, name, kernel, blocks * flops_per_block);
}
#endif

}  // namespace km::gpu

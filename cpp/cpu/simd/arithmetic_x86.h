// The arithmetic limits of the units that only some AVX-512 CPUs have. They are in assembly, so
// that the compiler is never allowed these instructions elsewhere.
#pragma once

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/simd/arithmetic.h"

namespace km::KM_ISA {

#define KM_INSTRUCTION(Name, mnemonic, flops, word)               \
  struct Name {                                                   \
    static constexpr int kFlops = flops;                          \
    static KM_INLINE Ints operand() { return splat<Ints>(word); } \
    static KM_INLINE void apply(int, Ints& sum, Ints x) {         \
      asm(mnemonic " %1, %1, %0" : "+v"(sum) : "v"(x));           \
    }                                                             \
  }
// The operands are ordinary numbers, whose products are neither subnormal nor too large.
KM_INSTRUCTION(Bf16Dot, "vdpbf16ps", 64, 0x3F813F83);
KM_INSTRUCTION(Int8Dot, "vpdpbusd", 128, 0x35172B09);
KM_INSTRUCTION(Fp16MultiplyAdd, "vfmadd231ph", 64, 0x38013803);
#undef KM_INSTRUCTION

constexpr int kTileSteps = 6000, kTileSums = 6;

template <bool IsInt8>
void run_tiles() {
  struct alignas(64) {
    uint8_t palette = 1, unused[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  } shapes;
  const Ints row = IsInt8 ? Int8Dot::operand() : Bf16Dot::operand();
  // Loading the shapes zeroes every tile. With a stride of zero, all of an operand's rows are one.
  asm volatile("ldtilecfg %0" : : "m"(shapes));
  asm volatile("tileloadd (%0,%1,1), %%tmm6\n tileloadd (%0,%1,1), %%tmm7"
               :
               : "r"(&row), "r"(int64_t{0})
               : "memory");
  for (int step = 0; step < kTileSteps; ++step) {
#define KM_INTO(op, sum) op " %%tmm6, %%tmm7, %%tmm" #sum "\n"
#define KM_INTO_EACH(op) \
  KM_INTO(op, 0) KM_INTO(op, 1) KM_INTO(op, 2) KM_INTO(op, 3) KM_INTO(op, 4) KM_INTO(op, 5)
    if constexpr (IsInt8) {
      asm volatile(KM_INTO_EACH("tdpbssd") : :);
    } else {
      asm volatile(KM_INTO_EACH("tdpbf16ps") : :);
    }
#undef KM_INTO_EACH
#undef KM_INTO
  }
  asm volatile("tilerelease");
}

template <bool IsInt8>
void add_tiles(Registry& registry, const char* format) {
  const km_kernel kernel = [](const km_call* call) {
    constexpr int kRequestPermission = 0x1023, kTileData = 18;
    static const bool allowed = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
    return allowed ? on_every_thread<run_tiles<IsInt8>>(call) : "Linux does not allow AMX here";
  };
  registry.add_loop(format, "AMX", kernel,
                    2.0 * 16 * 16 * (IsInt8 ? 64 : 32) * kTileSums * kTileSteps);
}

inline void add_narrow_units(Registry& registry) {
  unsigned unused = 0, ecx = 0, edx = 0, later_eax = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &ecx, &edx);
  __get_cpuid_count(7, 1, &later_eax, &unused, &unused, &unused);
  const bool has_vnni = ecx >> 11 & 1, has_fp16 = edx >> 23 & 1, has_bf16 = later_eax >> 5 & 1;
  const bool has_amx_bf16 = edx >> 22 & 1, has_amx_int8 = edx >> 25 & 1;
  const bool has_amx_fp16 = later_eax >> 21 & 1;
  for (const char* format : {"bf16", "fp8"}) {
    if (has_bf16) add_chains<Bf16Dot>(registry, format, "AVX-512 BF16");
    if (has_amx_bf16) add_tiles<false>(registry, format);
  }
  if (has_fp16) add_chains<Fp16MultiplyAdd>(registry, "fp16", "AVX-512 FP16");
  if (has_amx_fp16) registry.lack_loop("fp16");
  if (has_vnni) add_chains<Int8Dot>(registry, "int8", "AVX-512 VNNI");
  if (has_amx_int8) add_tiles<true>(registry, "int8");
}

}  // namespace km::KM_ISA

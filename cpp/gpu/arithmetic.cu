// Arithmetic and nothing else: fused multiply-adds, and the tensor cores through mma.sync.
// A launch takes some tenths of a millisecond, beside which its own cost is nothing.
#include "gpu/arithmetic.h"

#define KM_ASSEMBLES_FP8 (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204)

namespace km::gpu {
// Named, or nvcc would warn of the instructions that an architecture leaves unused.
inline namespace loops {

constexpr int kBlocksPerProcessor = 8;
constexpr int kFmaChains = 16, kFmaDepth = 32, kFmaSteps = 128;

template <class Real>
__global__ void __launch_bounds__(kLoopThreads) multiply_add(uint32_t* sink) {
  const Real term = __uint_as_float(Fp32Operands::word(threadIdx.x));
  Real sums[kFmaChains];
#pragma unroll
  for (int i = 0; i < kFmaChains; ++i) sums[i] = term * (i + 2);
#pragma unroll 1
  for (int step = 0; step < kFmaSteps; ++step) {
    // Deep, since the loop's own instructions take issue slots from the arithmetic.
#pragma unroll
    for (int i = 0; i < kFmaDepth * kFmaChains; ++i) {
      sums[i % kFmaChains] = fma(sums[i % kFmaChains], Real(-0.96875), term);
    }
  }
  keep(sums, sink);
}

template <class Real>
void add_multiply_add(Registry& registry, const char* format) {
  add_loop<multiply_add<Real>, kBlocksPerProcessor>(
      registry, format, "FMA", 0, 2.0 * kLoopThreads * kFmaChains * kFmaDepth * kFmaSteps);
}

// One instruction. Its operands are the sums from %0, the words of A from %4 and those of B from
// %8, of which a small shape uses only the first.
#define KM_MMA(Name, oldest, products, Type, Word, sum_kind, word_kind, text)                    \
  struct Name {                                                                                  \
    static constexpr int kOldest = oldest, kFlops = 2 * products;                                \
    using Sum = Type;                                                                            \
    static KM_DEVICE auto word(uint32_t index) { return Word(index); }                           \
    template <class T>                                                                           \
    static KM_DEVICE void apply(Sum* d, const T* x) {                                            \
      asm volatile(                                                                              \
          "mma.sync.aligned." text ";"                                                           \
          : "+" sum_kind(d[0]), "+" sum_kind(d[1]), "+" sum_kind(d[2]), "+" sum_kind(d[3])       \
          : word_kind(x[0]), word_kind(x[1]), word_kind(x[2]), word_kind(x[3]), word_kind(x[4]), \
            word_kind(x[5]));                                                                    \
    }                                                                                            \
  }
#define KM_LARGE " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}"
#define KM_MEDIUM " {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3}"
#define KM_SMALL " {%0, %1}, {%4}, {%8}, {%0, %1}"

KM_DEVICE double fp64_word(uint32_t index) {
  return __uint_as_float(Fp32Operands::word(index)) / 3.0;
}

// clang-format off
KM_MMA(TuringFp16, 75, 16 * 8 * 8, float, Fp16Operands::word, "f", "r", "m16n8k8.row.col.f32.f16.f16.f32" KM_MEDIUM);
KM_MMA(TuringInt8, 75, 8 * 8 * 16, uint32_t, Int8Operands::word, "r", "r", "m8n8k16.row.col.s32.s8.s8.s32" KM_SMALL);
KM_MMA(Fp64, 80, 8 * 8 * 4, double, fp64_word, "d", "d", "m8n8k4.row.col.f64.f64.f64.f64" KM_SMALL);
KM_MMA(HopperFp64, 90, 16 * 8 * 8, double, fp64_word, "d", "d", "m16n8k8.row.col.f64.f64.f64.f64" KM_LARGE);
KM_MMA(Tf32, 80, 16 * 8 * 8, float, Fp32Operands::word, "f", "r", "m16n8k8.row.col.f32.tf32.tf32.f32" KM_LARGE);
KM_MMA(Bf16, 80, 16 * 8 * 16, float, Bf16Operands::word, "f", "r", "m16n8k16.row.col.f32.bf16.bf16.f32" KM_LARGE);
KM_MMA(Fp16, 80, 16 * 8 * 16, float, Fp16Operands::word, "f", "r", "m16n8k16.row.col.f32.f16.f16.f32" KM_LARGE);
KM_MMA(Int8, 80, 16 * 8 * 32, uint32_t, Int8Operands::word, "r", "r", "m16n8k32.row.col.s32.s8.s8.s32" KM_LARGE);
#if KM_ASSEMBLES_FP8
KM_MMA(Fp8, 89, 16 * 8 * 32, float, Fp8Operands::word, "f", "r", "m16n8k32.row.col.f32.e4m3.e4m3.f32" KM_LARGE);
#endif
// clang-format on

constexpr int kMmaChains = 8, kMmaSteps = 1024;

template <class Mma>
__global__ void __launch_bounds__(kLoopThreads) mma_sync([[maybe_unused]] uint32_t* sink) {
  if constexpr (KM_SM >= 10 * Mma::kOldest) {
    decltype(Mma::word(0)) words[6];
    typename Mma::Sum sums[4 * kMmaChains];
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = Mma::word(6 * threadIdx.x + i);
    // Chains that started alike could be merged into one.
#pragma unroll
    for (int i = 0; i < 4 * kMmaChains; ++i) sums[i] = i;
#pragma unroll 4
    for (int step = 0; step < kMmaSteps; ++step) {
#pragma unroll
      for (int chain = 0; chain < kMmaChains; ++chain) Mma::apply(sums + 4 * chain, words);
    }
    keep(sums, sink);
  }
}

template <class Mma>
void add_mma(Registry& registry, const char* format) {
  add_loop<mma_sync<Mma>, kBlocksPerProcessor>(
      registry, format, "tensor cores (mma.sync)", Mma::kOldest,
      double(Mma::kFlops) * (kLoopThreads / 32) * kMmaChains * kMmaSteps);
}

}  // namespace loops

void add_arithmetic_loops(Registry& registry) {
  const int capability = 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) +
                         device_attribute(cudaDevAttrComputeCapabilityMinor);
  add_multiply_add<float>(registry, "fp32");
  add_multiply_add<double>(registry, "fp64");
  if (capability < 80) {
    for (const char* format : {"tf32", "bf16"}) add_multiply_add<float>(registry, format);
    if (capability < 75) return;
    for (const char* format : {"fp16", "fp8"}) add_mma<TuringFp16>(registry, format);
    add_mma<TuringInt8>(registry, "int8");
  } else if (capability < 90) {
    add_mma<Fp64>(registry, "fp64");
    add_mma<Tf32>(registry, "tf32");
    add_mma<Bf16>(registry, "bf16");
    add_mma<Fp16>(registry, "fp16");
    add_mma<Int8>(registry, "int8");
    if (capability < 89) add_mma<Fp16>(registry, "fp8");
#if KM_ASSEMBLES_FP8
    if (capability == 89) add_mma<Fp8>(registry, "fp8");
#endif
  } else {
    // From Hopper on, mma.sync is no limit for the narrower formats: cuBLAS beats it.
    add_mma<HopperFp64>(registry, "fp64");
#if defined(KM_HAS_WGMMA)
    if (capability == 90) add_wgmma_loops(registry);
#endif
  }
}

}  // namespace km::gpu

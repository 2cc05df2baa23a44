// The arithmetic limit of Hopper's tensor cores. This file alone is built for sm_90a.
#include "gpu/arithmetic.h"

namespace km::gpu {
namespace {

// Each of a block's two warp groups multiplies A, of 64 rows, by B, of 256. A row has 128 bytes, of
// which one instruction takes 32.
constexpr int kRowsOfA = 64, kRowsOfB = 256, kRowBytes = 128, kSliceBytes = 32;
constexpr int kSums = kRowsOfA * kRowsOfB / 128;
constexpr int kPerCommit = 8, kCommits = 512;

// clang-format off
#define KM_TEN(tens) \
  "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, " \
  "%" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9, "
#define KM_SUM_NAMES \
  KM_TEN() KM_TEN(1) KM_TEN(2) KM_TEN(3) KM_TEN(4) KM_TEN(5) KM_TEN(6) KM_TEN(7) KM_TEN(8) \
  KM_TEN(9) KM_TEN(10) KM_TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127"
#define KM_4(kind, i) kind(d[i]), kind(d[i + 1]), kind(d[i + 2]), kind(d[i + 3])
#define KM_16(kind, i) KM_4(kind, i), KM_4(kind, i + 4), KM_4(kind, i + 8), KM_4(kind, i + 12)
#define KM_64(kind, i) KM_16(kind, i), KM_16(kind, i + 16), KM_16(kind, i + 32), KM_16(kind, i + 48)

// `options` are the operands' signs and whether they are transposed, where the format has those.
#define KM_WGMMA(Name, depth, Type, kind, types, options)                                  \
  struct Name : Name##Operands {                                                           \
    static constexpr int kDepth = depth;                                                   \
    using Sum = Type;                                                                      \
    static KM_DEVICE void apply(Sum (&d)[kSums], uint64_t a, uint64_t b) {                 \
      asm volatile("{\n.reg .pred adds;\nsetp.ne.b32 adds, %130, 0;\n"                     \
                   "wgmma.mma_async.sync.aligned.m64n256k" #depth types                    \
                   " {" KM_SUM_NAMES "}, %128, %129, adds" options ";\n}"                  \
                   : KM_64(kind, 0), KM_64(kind, 64)                                       \
                   : "l"(a), "l"(b), "r"(1));                                              \
    }                                                                                      \
    static KM_DEVICE void fence(Sum (&d)[kSums]) {                                         \
      asm volatile("" : KM_64(kind, 0), KM_64(kind, 64) : : "memory");                     \
    }                                                                                      \
  }
KM_WGMMA(Fp32, 8, float, "+f", ".f32.tf32.tf32", ", 1, 1");
KM_WGMMA(Bf16, 16, float, "+f", ".f32.bf16.bf16", ", 1, 1, 0, 0");
KM_WGMMA(Fp16, 16, float, "+f", ".f32.f16.f16", ", 1, 1, 0, 0");
KM_WGMMA(Fp8, 32, float, "+f", ".f32.e4m3.e4m3", ", 1, 1");
KM_WGMMA(Int8, 32, uint32_t, "+r", ".s32.s8.s8", "");
// clang-format on

// Of rows in shared memory with the 128-byte swizzle. Addresses and distances are in 16 bytes.
KM_DEVICE uint64_t descriptor(const uint32_t* rows) {
  constexpr uint64_t kSwizzle = 1, kBetweenGroupsOfRows = 8 * kRowBytes / 16;
  return (__cvta_generic_to_shared(rows) & 0x3FFFF) / 16 | uint64_t{1} << 16 |
         kBetweenGroupsOfRows << 32 | kSwizzle << 62;
}

template <class Wgmma>
__global__ void __launch_bounds__(kLoopThreads, 1) warp_group_mma(uint32_t* sink) {
  constexpr int kRowWords = kRowBytes / 4, kWords = (kRowsOfA + kRowsOfB) * kRowWords;
  __shared__ __align__(1024) uint32_t rows[kWords];
  for (int i = threadIdx.x; i < kWords; i += kLoopThreads) rows[i] = Wgmma::word(i);
  // wgmma reads shared memory by another path than those stores took.
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();

  const uint64_t a = descriptor(rows), b = descriptor(rows + kRowsOfA * kRowWords);
  typename Wgmma::Sum sums[kSums] = {};
  Wgmma::fence(sums);
#pragma unroll 1
  for (int commit = 0; commit < kCommits; ++commit) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < kPerCommit; ++i) {
      const int slice = i * kSliceBytes % kRowBytes / 16;
      Wgmma::apply(sums, a + slice, b + slice);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  Wgmma::fence(sums);
  keep(sums, sink);
}

template <class Wgmma>
void add_wgmma(Registry& registry, const char* format) {
  add_loop<warp_group_mma<Wgmma>, 1>(
      registry, format, "tensor cores (wgmma)", 90,
      2.0 * kRowsOfA * kRowsOfB * Wgmma::kDepth * (kLoopThreads / 128) * kPerCommit * kCommits);
}

}  // namespace

void add_wgmma_loops(Registry& registry) {
  add_wgmma<Fp32>(registry, "tf32");
  add_wgmma<Bf16>(registry, "bf16");
  add_wgmma<Fp16>(registry, "fp16");
  add_wgmma<Fp8>(registry, "fp8");
  add_wgmma<Int8>(registry, "int8");
}

}  // namespace km::gpu

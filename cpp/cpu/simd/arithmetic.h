// Arithmetic and nothing else: independent chains of one instruction, with operands in registers.
#pragma once

#include "cpu/simd/vector.h"
#include "runtime/registry.h"
#include "runtime/threads.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace km::KM_ISA {

// Enough to hide the instruction's latency, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 14;
#endif
// A call takes about a tenth of a millisecond, beside which starting the threads is nothing.
constexpr int kSteps = 1'000'000 / kChains;

template <class Real>
struct MultiplyAdd {
  using Register = Vector<Real>;
  static constexpr int kLaneCount = kVectorBytes / sizeof(Real);
  static KM_INLINE Register operand() { return splat<Register>(Real(1.0000001)); }
#if defined(__FMA__) || defined(__aarch64__)
  static constexpr int kFlops = 2 * kLaneCount;
  static KM_INLINE void apply(int, Register& sum, Register x) { sum = multiply_add(x, x, sum); }
#else
  static constexpr int kFlops = kLaneCount;
  static KM_INLINE void apply(int chain, Register& sum, Register x) {
    sum = chain % 2 ? sum * x : sum + x;
  }
#endif
};

template <class Instruction>
void run_chains() {
  auto operand = Instruction::operand();
  do_not_optimize(operand);
  decltype(operand) sums[kChains];
  _Pragma("GCC unroll 24") for (auto& sum : sums) sum = operand;
  for (int step = 0; step < kSteps; ++step) {
    _Pragma("GCC unroll 24") for (int chain = 0; chain < kChains; ++chain) {
      auto sum = sums[chain];
      Instruction::apply(chain, sum, operand);
      do_not_optimize(sum);
      sums[chain] = sum;
    }
  }
}

template <void (*Loop)()>
const char* on_every_thread(const km_call* call) {
  for_each_slice(call->threads, 1, call->threads, [](Slice slice) {
    for (int64_t share = slice.begin; share < slice.end; ++share) Loop();
  });
  return nullptr;
}

template <class Instruction>
void add_chains(Registry& registry, const char* format, const char* name) {
  registry.add_loop(format, name, on_every_thread<run_chains<Instruction>>,
                    double(kSteps) * kChains * Instruction::kFlops);
}

inline void add_multiply_adds(Registry& registry) {
#if defined(__AVX512F__)
  const char* name = "AVX-512 FMA";
#elif defined(__AVX2__)
  const char* name = "AVX2 FMA";
#elif defined(__aarch64__)
  const char* name = "NEON FMA";
#else
  const char* name = "multiply and add";
#endif
  add_chains<MultiplyAdd<double>>(registry, "fp64", name);
  // Narrower floats are widened where there is no unit for them.
  for (const char* format : {"fp32", "tf32", "fp16", "bf16", "fp8"}) {
    add_chains<MultiplyAdd<float>>(registry, format, name);
  }
#if defined(__aarch64__)
  for (const char* format : {"fp16", "bf16"}) registry.lack_loop(format);
  if (getauxval(AT_HWCAP) & HWCAP_SVE) {
    for (const char* format : {"fp64", "fp32", "tf32"}) registry.lack_loop(format);
  }
#elif !defined(__x86_64__)
  for (const char* format : {"fp64", "fp32", "tf32", "fp16", "bf16"}) registry.lack_loop(format);
#endif
}

}  // namespace km::KM_ISA

// Chooses the instruction set, and gathers the kernels that it can run.
#include "cpu/kernels.h"

#include <cstdlib>
#include <stdexcept>

#include "generated/operations.h"

namespace km {
namespace {

struct InstructionSet {
  const char* name;
  bool supported;
  bool has_avx2;
  void (*add_kernels)(Registry&);
};

std::vector<InstructionSet> instruction_sets_widest_first() {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return {{"avx512", avx512, true, avx512::add_kernels},
          {"avx2", avx2, true, avx2::add_kernels},
          {"sse2", true, false, baseline::add_kernels}};
#elif defined(__aarch64__)
  return {{"neon", true, false, baseline::add_kernels}};
#else
  return {{"generic", true, false, baseline::add_kernels}};
#endif
}

InstructionSet choose_instruction_set() {
  const char* variable = std::getenv("KERNELMARK_ISA");
  const std::string widest = variable ? variable : "";
  bool allowed = widest.empty();
  std::string names;
  for (const auto& set : instruction_sets_widest_first()) {
    allowed = allowed || widest == set.name;
    if (allowed && set.supported) return set;
    names += std::string(names.empty() ? "" : ", ") + set.name;
  }
  throw std::invalid_argument("KERNELMARK_ISA is '" + widest + "'; use one of " + names);
}

}  // namespace

const char* instruction_set_name() { return choose_instruction_set().name; }

bool has_avx2() { return choose_instruction_set().has_avx2; }

Registry cpu_kernels() {
  Registry registry;
  choose_instruction_set().add_kernels(registry);
  add_operations(registry);
  return registry;
}

}  // namespace km

// Sums on one thread, one value at a time.
#include <numeric>

#include "ops/sum/formula.h"
#include "runtime/registry.h"

namespace km {
namespace {

template <class Total>
const char* accumulate(const km_call* call) {
  const SumCall sum(call);
  *sum.total = std::accumulate(sum.values, sum.values + sum.count, Total{});
  return nullptr;
}

// A cpu_scalar*.cpp file is built without auto-vectorisation, so these stay eight scalars.
template <class Total>
const char* unrolled(const km_call* call) {
  constexpr int kAccumulators = 8;
  const SumCall sum(call);
  Total totals[kAccumulators] = {};
  int64_t i = 0;
  for (; i + kAccumulators <= sum.count; i += kAccumulators) {
    for (int k = 0; k < kAccumulators; ++k) totals[k] += sum.values[i + k];
  }
  const Total tail = std::accumulate(sum.values + i, sum.values + sum.count, Total{});
  *sum.total = std::accumulate(totals, totals + kAccumulators, tail);
  return nullptr;
}

}  // namespace

void add_sum_cpu_scalar(Registry& registry) {
  registry.add("sum", "accumulate_f32", accumulate<float>);
  registry.add("sum", "accumulate_f64", accumulate<double>);
  registry.add("sum", "unrolled_f32", unrolled<float>);
  registry.add("sum", "unrolled_f64", unrolled<double>);
}

}  // namespace km

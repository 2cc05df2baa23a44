// Sums that leave the threading to OpenMP or to the standard library.
#include "ops/sum/formula.h"
#include "runtime/registry.h"
#include "runtime/threads.h"

#if KM_HAS_TBB
#include <tbb/task_arena.h>
#include <tbb/task_scheduler_observer.h>

#include <execution>
#include <map>
#include <mutex>
#include <numeric>
#endif

namespace km {
namespace {

const char* openmp_reduction(const km_call* call) {
  const SumCall sum(call);
  float total = 0;
#pragma omp parallel for reduction(+ : total) num_threads(openmp_team(call->threads)) \
    schedule(static)
  for (int64_t i = 0; i < sum.count; ++i) total += sum.values[i];
  *sum.total = total;
  return nullptr;
}

#if KM_HAS_TBB
struct PinnedArena : tbb::task_arena, tbb::task_scheduler_observer {
  explicit PinnedArena(int threads)
      : task_arena(threads), task_scheduler_observer(static_cast<task_arena&>(*this)) {
    observe(true);
  }
  void on_scheduler_entry(bool is_worker) override {
    if (is_worker) pin_this_thread(tbb::this_task_arena::current_thread_index());
  }
};

tbb::task_arena& arena_of(int threads) {
  static std::mutex mutex;
  // Never freed: TBB's workers may outlive static destructors.
  static auto& arenas = *new std::map<int, PinnedArena>;
  const std::lock_guard lock(mutex);
  return arenas.try_emplace(threads, threads).first->second;
}

template <class Total, const auto& Policy>
const char* reduce(const km_call* call) {
  const SumCall sum(call);
  // Plain std::reduce would add pairs of floats in float32, whatever the type of the total.
  *sum.total = arena_of(call->threads).execute([&] {
    return std::transform_reduce(Policy, sum.values, sum.values + sum.count, Total{},
                                 std::plus<Total>(), [](float value) { return Total(value); });
  });
  return nullptr;
}
#endif

}  // namespace

void add_sum_cpu_parallel(Registry& registry) {
  registry.add("sum", "openmp_f32", openmp_reduction);
#if KM_HAS_TBB
  registry.add("sum", "par_f32", reduce<float, std::execution::par>);
  registry.add("sum", "par_f64", reduce<double, std::execution::par>);
  registry.add("sum", "par_unseq_f32", reduce<float, std::execution::par_unseq>);
  registry.add("sum", "par_unseq_f64", reduce<double, std::execution::par_unseq>);
#else
  for (const char* variant : {"par_f32", "par_f64", "par_unseq_f32", "par_unseq_f64"}) {
    registry.skip("sum", variant,
                  "built without TBB, so std::reduce would run serially; install TBB "
                  "(libtbb-dev) and rebuild");
  }
#endif
}

}  // namespace km

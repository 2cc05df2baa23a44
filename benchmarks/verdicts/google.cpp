// The same kernel under Google Benchmark.
#include <benchmark/benchmark.h>

#include <vector>

#include "passes.cpp"

static void sum(benchmark::State& state) {
  const std::vector<float> x(LENGTH, 0.5f);
  double total;
  km_call call{};
  call.in[0] = x.data(), call.out[0] = &total, call.ints[0] = LENGTH;
  // Unless the call's pointers escape, the compiler drops the whole sum.
  benchmark::DoNotOptimize(call);
  for (auto _ : state) benchmark::DoNotOptimize(kernelmark_kernel(&call));
}

BENCHMARK(sum);
BENCHMARK_MAIN();

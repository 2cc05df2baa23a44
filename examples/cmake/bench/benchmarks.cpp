// Ordinary benchmarks, which know nothing of kernelmark.
#include <benchmark/benchmark.h>

#include <vector>

#include "smooth.h"

static void BM_smooth(benchmark::State& state) {
  const int64_t n = state.range(0);
  std::vector<float> x(n, 1.0f), out(n);
  for (auto _ : state) {
    smooth(n, x.data(), out.data());
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * 2 * n * sizeof(float));
}

BENCHMARK(BM_smooth)->ArgName("n")->Arg(1000)->Arg(100000);
BENCHMARK_MAIN();

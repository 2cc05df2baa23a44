// The hand-written sums. Neither uses atomics, so a result is the same on every run.
#pragma once

#include "gpu/lanes.h"
#include "gpu/memory.h"
#include "ops/sum/formula.h"

namespace km::gpu {

template <class Total>
KM_DEVICE Total warp_sum(Total value) {
#if KM_SM >= 800
  // Two products with a matrix of ones take half as long as five shuffles of a double.
  if constexpr (sizeof(Total) == 8) {
    const auto multiply = [](double a, double b) {
      double2 product;
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%4, %4};"
                   : "=d"(product.x), "=d"(product.y)
                   : "d"(a), "d"(b), "d"(0.0));
      return product;
    };
    const double2 columns = multiply(1, value);
    return multiply(columns.x + columns.y, 1).x;
  } else
#endif
    return fold_lanes<kWaveLanes>(value, [](Total a, Total b) { return a + b; });
}

template <int Count, class Total>
KM_DEVICE Total tree_sum(const Total* values) {
  if constexpr (Count == 1) {
    return values[0];
  } else {
    return tree_sum<Count / 2>(values) + tree_sum<Count / 2>(values + Count / 2);
  }
}

// The first thread gets the sum.
template <int Threads, class Total>
KM_DEVICE Total block_sum(Total value) {
  __shared__ Total totals[Threads / kWaveLanes];
  value = warp_sum(value);
  if (threadIdx.x % kWaveLanes == 0) totals[threadIdx.x / kWaveLanes] = value;
  __syncthreads();
  return threadIdx.x == 0 ? tree_sum<Threads / kWaveLanes>(totals) : 0;
}

template <int Threads, class Result>
__global__ void warps_kernel(const float* values, int64_t count, Result* totals) {
  float total = 0;
  const int64_t threads = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads)
    total += values[i];
  total = block_sum<Threads>(total);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// One block's total on its way to the last block. Zero bits mean empty, so a single store both
// delivers and announces it: no fence and no counter.
struct Mailbox {
  // A signalling NaN, which no addition produces.
  static constexpr uint64_t kEmpty = 0x7FF0000000000001;
  uint64_t bits;

  KM_DEVICE void post(double total) {
    const uint64_t posted = bit_cast<uint64_t>(total) ^ kEmpty;
#if KM_SM
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(&bits), "l"(posted) : "memory");
#else
    __atomic_store_n(&bits, posted, __ATOMIC_RELAXED);
#endif
  }

  KM_DEVICE double collect() {
    uint64_t posted;
    do {
#if KM_SM
      asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(posted) : "l"(&bits) : "memory");
#else
      posted = __atomic_load_n(&bits, __ATOMIC_RELAXED);
#endif
    } while (posted == 0);
#if KM_SM
    bits = 0;
#else
    // Past the cache like the other accesses: each die of an MI300 has an L2 of its own.
    __atomic_store_n(&bits, 0, __ATOMIC_RELAXED);
#endif
    return bit_cast<double>(posted ^ kEmpty);
  }
};

// The 16-byte units of an array, and the up to three values on each side of them.
struct SumParts {
  const float4* body;
  int64_t units;
  int before;
  int after;

  explicit SumParts(const SumCall& sum) {
    before = int(lesser<int64_t>(-reinterpret_cast<uintptr_t>(sum.values) % 16 / 4, sum.count));
    body = reinterpret_cast<const float4*>(sum.values + before);
    units = (sum.count - before) / 4;
    after = int((sum.count - before) % 4);
  }

  KM_DEVICE float edge_value(int thread) const {
    const auto* values = reinterpret_cast<const float*>(body);
    return thread < before + after ? values[thread - before + (thread < before ? 0 : 4 * units)]
                                   : 0;
  }

  // This thread's `Depth` units of a tile, with all their loads in flight together.
  template <int Threads, int Depth>
  KM_DEVICE double tile_total(int64_t tile) const {
    const int64_t first = tile * (Threads * Depth) + threadIdx.x;
    const int left = int(lesser<int64_t>(units - first, Threads * Depth));
    Words<kUnit> loaded[Depth] = {};
#pragma unroll
    for (int i = 0; i < Depth; ++i) {
      if (i * Threads < left)
        loaded[i] =
            Words<kUnit>::load<kUnit>(reinterpret_cast<const uint8_t*>(body + first + i * Threads));
    }
    double values[4 * Depth];
#pragma unroll
    for (int i = 0; i < 4 * Depth; ++i) {
      // Or the compiler would move the conversion up beside its load, and wait there.
      do_not_optimize(loaded[i / 4].word[i % 4]);
      values[i] = bit_cast<float>(loaded[i / 4].word[i % 4]);
    }
    return tree_sum<4 * Depth>(values);
  }
};

template <int Threads, int Depth>
__global__ void __launch_bounds__(Threads) one_tile_kernel(const SumParts parts, double* result) {
  const float edge = parts.edge_value(threadIdx.x);
  const double total = block_sum<Threads>(parts.tile_total<Threads, Depth>(0) + edge);
  if (threadIdx.x == 0) *result = total;
}

template <int Threads, int Depth>
__global__ void __launch_bounds__(Threads)
    tiles_kernel(const SumParts parts, const int64_t tiles, Mailbox* mailboxes, double* result) {
  // The last block only collects. It alone waits, so the others can always be scheduled.
  const unsigned last = gridDim.x - 1;
  double total = 0;
  if (blockIdx.x == last) {
    total = parts.edge_value(threadIdx.x);
    for (unsigned block = threadIdx.x; block < last; block += Threads)
      total += mailboxes[block].collect();
  } else {
#pragma unroll 1
    for (int64_t tile = blockIdx.x; tile < tiles; tile += last)
      total += parts.tile_total<Threads, Depth>(tile);
  }
  // Lanes leave the waiting loop apart, and must sum together.
  __syncthreads();
  total = block_sum<Threads>(total);
  if (threadIdx.x != 0) return;
  if (blockIdx.x == last) {
    *result = total;
  } else {
    mailboxes[blockIdx.x].post(total);
  }
}

template <int Threads, int Depth>
const char* launch_tuned_sum(const km_call* call, int most_blocks) {
  const SumCall sum(call);
  const SumParts parts(sum);
  const int64_t tiles = ceil_div(parts.units, Threads * Depth);
  if (tiles <= 1)
    return launch(one_tile_kernel<Threads, Depth>, 1, Threads, call, parts, sum.total);
  const int64_t blocks = ceil_div(tiles, ceil_div(tiles, most_blocks));
  return launch(tiles_kernel<Threads, Depth>, blocks + 1, Threads, call, parts, tiles,
                static_cast<Mailbox*>(call->scratch), sum.total);
}

}  // namespace km::gpu

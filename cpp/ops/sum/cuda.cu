// NVIDIA's own sums, adding in float32 as their users do.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

#include <cub/device/device_reduce.cuh>

#include "gpu/runtime.h"
#include "ops/sum/formula.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

const char* cub_sum(const km_call* call) {
  const SumCall sum(call);
  const auto reduce = [&](auto count) {
    size_t scratch_bytes = KM_SCRATCH_BYTES;
    return error_text(cub::DeviceReduce::Reduce(call->scratch, scratch_bytes, sum.values, sum.total,
                                                count, ::cuda::std::plus<>(), 0.0f,
                                                static_cast<Stream>(call->stream)));
  };
  return sum.count <= INT32_MAX ? reduce(int32_t(sum.count)) : reduce(sum.count);
}

// Spares Thrust the cudaMalloc and cudaFree that it would otherwise make in each call.
struct ScratchAllocator {
  using value_type = char;
  char* scratch;

  char* allocate(std::ptrdiff_t bytes) {
    if (bytes > KM_SCRATCH_BYTES) throw std::bad_alloc();
    return scratch;
  }
  void deallocate(char*, size_t) {}
};

const char* thrust_sum(const km_call* call) {
  const SumCall sum(call);
  const auto stream = static_cast<Stream>(call->stream);
  cudaStreamCaptureStatus capture;
  if (const char* error = error_text(cudaStreamIsCapturing(stream, &capture))) return error;
  if (capture != cudaStreamCaptureStatusNone) return "Thrust synchronises, so cannot be captured";
  try {
    ScratchAllocator allocator{static_cast<char*>(call->scratch)};
    const double total = thrust::reduce(thrust::cuda::par(allocator).on(stream), sum.values,
                                        sum.values + sum.count, 0.0f);
    return error_text(
        cudaMemcpyAsync(sum.total, &total, sizeof total, cudaMemcpyHostToDevice, stream));
  } catch (const std::exception& error) {
    static thread_local std::string message;
    return (message = error.what()).c_str();
  }
}

}  // namespace

void add_sum_cuda(Registry& registry) {
  registry.add("sum", "cub", cub_sum);
  registry.add("sum", "thrust", thrust_sum);
}

}  // namespace km::gpu

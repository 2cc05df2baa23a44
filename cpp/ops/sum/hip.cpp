// hipCUB's sum, adding in float32 as its users do. This file is compiled as HIP.
#include "runtime/registry.h"

#if __has_include(<hipcub/device/device_reduce.hpp>)
#include <hipcub/device/device_reduce.hpp>
#include <iterator>
#include <map>
#include <mutex>

#include "gpu/runtime.h"
#include "ops/sum/formula.h"

namespace km::gpu {
namespace {

// hipCUB adds in the type of its output, so the double must pass for a float.
struct WideningOutput {
  using iterator_category = std::random_access_iterator_tag;
  using difference_type = std::ptrdiff_t;
  using value_type = float;
  using pointer = double*;
  using reference = double&;

  double* total;

  KM_INLINE double& operator*() const { return *total; }
  KM_INLINE double& operator[](difference_type index) const { return total[index]; }
};

// From 1 GiB on, rocPRIM needs more than the scratch holds. A kernel's first call, which is not
// timed, allocates that, and it is never freed, since a graph may still use it.
hipError_t find_workspace(const km_call* call, size_t bytes, void** workspace) {
  struct Workspace {
    void* start;
    size_t bytes;
  };
  static std::map<void*, Workspace> workspaces;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Workspace& kept = workspaces[call->scratch];
  if (kept.bytes < bytes) {
    const size_t doubled = 2 * bytes;
    if (const hipError_t status = hipMalloc(workspace, doubled)) return status;
    kept = {*workspace, doubled};
  }
  *workspace = kept.start;
  return hipSuccess;
}

template <class Output>
const char* reduce(const km_call* call, const float* values, int64_t count, Output total) {
  size_t bytes = 0;
  void* workspace = nullptr;
  const auto run = [&] {
    return hipcub::DeviceReduce::Sum(workspace, bytes, values, total, int(count),
                                     static_cast<Stream>(call->stream));
  };
  if (const char* error = error_text(run())) return error;
  if (const char* error = error_text(find_workspace(call, bytes, &workspace))) return error;
  return error_text(run());
}

const char* hipcub_sum(const km_call* call) {
  const SumCall sum(call);
  if (sum.count <= INT32_MAX) return reduce(call, sum.values, sum.count, WideningOutput{sum.total});
  // Older versions count in an int.
  constexpr int64_t kPiece = 1 << 30;
  auto* totals = static_cast<float*>(call->scratch);
  for (int64_t start = 0; start < sum.count; start += kPiece) {
    const int64_t count = lesser(sum.count - start, kPiece);
    if (const char* error = reduce(call, sum.values + start, count, totals + start / kPiece)) {
      return error;
    }
  }
  return reduce(call, totals, ceil_div(sum.count, kPiece), WideningOutput{sum.total});
}

}  // namespace

void add_sum_hip(Registry& registry) { registry.add("sum", "hipcub", hipcub_sum); }

}  // namespace km::gpu
#else
namespace km::gpu {

void add_sum_hip(Registry& registry) {
  registry.skip("sum", "hipcub", "built without hipCUB; install its headers, then this again");
}

}  // namespace km::gpu
#endif

// The queue, and the one way in which kernels are put on it.
#pragma once

#include <stdexcept>
#include <sycl/sycl.hpp>

#include "runtime/device_library.h"
#include "runtime/portable.h"

namespace km::device {

struct Selected {
  sycl::queue queue;
  bool is_cpu;
  int64_t work_group;  // The size that suits the device: a power of two.
};

Selected& selected();

void add_limits(Registry& registry);

// Runs `kernel(nd_item<2>)` on a grid of at least `columns`, in groups that lie within one row and
// have one item, or whole sub-groups of up to 64.
template <class Kernel>
const char* launch(const km_call* call, int64_t rows, int64_t columns, const Kernel& kernel) {
  return catch_errors([&] {
    auto& [queue, is_cpu, most] = selected();
    if (is_support_query(call)) {
      if (sycl::is_compatible<Kernel>(queue.get_device())) return;
      throw std::runtime_error("the device lacks a feature that the kernel needs, such as float64");
    }
    const int64_t groups = ceil_div(columns, most);
    const int64_t group = columns == 1 ? 1 : lesser(ceil_div(columns, groups * 64) * 64, most);
    const sycl::nd_range<2> grid({size_t(rows), size_t(groups * group)}, {1, size_t(group)});
    queue.parallel_for<Kernel>(grid, kernel);
  });
}

}  // namespace km::device

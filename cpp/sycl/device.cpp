#include <algorithm>

#include "generated/operations.h"
#include "sycl/launch.h"

namespace km::device {
namespace {

// GPUs first. Level Zero and OpenCL may both offer one; the runtime's own back end comes first.
std::vector<sycl::device> devices() {
  std::vector<sycl::device> found;
  for (const sycl::device& device : sycl::device::get_devices()) {
    if (device.has(sycl::aspect::usm_device_allocations)) found.push_back(device);
  }
  std::stable_partition(found.begin(), found.end(), [](auto& device) { return device.is_gpu(); });
  return found;
}

// Never destroyed: at exit, the runtime may have gone first.
Selected* current;

}  // namespace

Selected& selected() { return *current; }

std::vector<std::string> names() {
  std::vector<std::string> found;
  for (const sycl::device& device : devices()) {
    const auto platform = device.get_platform().get_info<sycl::info::platform::name>();
    found.push_back(device.get_info<sycl::info::device::name>() + " (" + platform + ")");
  }
  return found;
}

Description select(int index) {
  namespace info = sycl::info::device;
  if (devices().empty()) {
    throw std::runtime_error(
        "no SYCL device; install a GPU's driver, or intel-opencl-rt for the CPU");
  }
  const sycl::device device = devices().at(index);
  // A CPU pays for each group, and a GPU wants several on each of its units.
  int64_t work_group = device.is_cpu() ? 4096 : 256;
  while (size_t(work_group) > device.get_info<info::max_work_group_size>()) work_group /= 2;
  const auto rethrow = [](const sycl::exception_list& errors) {
    for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
  };
  current = new Selected{sycl::queue(device, rethrow, sycl::property::queue::in_order{}),
                         device.is_cpu(), work_group};
  return {names().at(index), device.is_cpu(), int64_t(device.get_info<info::global_mem_size>()),
          int64_t(device.get_info<info::global_mem_cache_size>()),
          device.get_info<info::driver_version>()};
}

Registry kernels() {
  Registry registry;
  add_operations(registry);
  add_limits(registry);
  return registry;
}

void* allocate(size_t bytes) { return sycl::aligned_alloc_device(128, bytes, current->queue); }

void release(void* address) { sycl::free(address, current->queue); }

void copy_in(void* to, const void* from, size_t bytes) {
  current->queue.memcpy(to, from, bytes).wait_and_throw();
}

void copy_out(void* to, const void* from, size_t bytes) { copy_in(to, from, bytes); }

void wait() { current->queue.wait_and_throw(); }

}  // namespace km::device

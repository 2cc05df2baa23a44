#include <dlfcn.h>

#include <optional>
#include <stdexcept>

#include "generated/operations.h"
#include "omp/launch.h"

namespace km::device {

Selected selected;
#if !defined(__clang__)
uint64_t argument_buffer[kArgumentWords];
#endif

namespace {

enum Place { kHost, kCpuDevice, kAccelerator };

// GCC runs a region on the host without a word, even under OMP_TARGET_OFFLOAD=MANDATORY.
Place place_of_regions(int number) {
  Place place = kHost;
#pragma omp target device(number) map(from : place)
  {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    constexpr Place kDevice = kCpuDevice;  // Clang compiles the region anew for each target.
#else
    constexpr Place kDevice = kAccelerator;
#endif
    place = omp_is_initial_device() ? kHost : kDevice;
  }
  return place;
}

struct Gpu {
  char name[256];
  size_t memory_bytes;
};

// OpenMP cannot name a device. But after a region on an NVIDIA GPU, its context is current.
std::optional<Gpu> current_nvidia_gpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto succeeds = [driver](const char* symbol, auto... arguments) {
    auto* function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver, symbol));
    return function && function(arguments...) == 0;
  };
  Gpu gpu{};
  int device;
  size_t total;
  if (driver && succeeds("cuCtxGetDevice", &device) &&
      succeeds("cuDeviceGetName", &gpu.name[0], int{sizeof gpu.name}, device) &&
      succeeds("cuMemGetInfo_v2", &gpu.memory_bytes, &total)) {
    return gpu;
  }
  return std::nullopt;
}

// Of the device that ran the last region.
Description describe(Place place) {
  const std::string runtime = "OpenMP " + std::to_string(_OPENMP);
  if (place == kHost) return {"a device that this build has no code for", false, 0, 0, runtime};
  if (place == kCpuDevice) return {"CPU offload device", true, 0, 0, runtime};
  const Gpu gpu = current_nvidia_gpu().value_or(Gpu{"accelerator", 0});
  return {gpu.name, false, int64_t(gpu.memory_bytes), 0, runtime};
}

void copy(void* to, const void* from, size_t bytes, int to_device, int from_device) {
  if (omp_target_memcpy(to, from, bytes, 0, 0, to_device, from_device) != 0) {
    throw std::runtime_error("omp_target_memcpy failed");
  }
}

}  // namespace

std::vector<std::string> names() {
  std::vector<std::string> found;
  for (int number = 0; number < omp_get_num_devices(); ++number) {
    found.push_back(describe(place_of_regions(number)).model);
  }
  return found;
}

Description select(int index) {
  const Place place = index < omp_get_num_devices() ? place_of_regions(index) : kHost;
  if (place == kHost) {
    throw std::runtime_error(
        "target regions fall back to the host; check the device's driver, OMP_TARGET_OFFLOAD and "
        "the offload target that this was built for");
  }
  selected = {index, place == kCpuDevice};
  return describe(place);
}

Registry kernels() {
  Registry registry;
  add_operations(registry);
  add_limits(registry);
  return registry;
}

void* allocate(size_t bytes) { return omp_target_alloc(bytes, selected.number); }

void release(void* address) { omp_target_free(address, selected.number); }

void copy_in(void* to, const void* from, size_t bytes) {
  copy(to, from, bytes, selected.number, omp_get_initial_device());
}

void copy_out(void* to, const void* from, size_t bytes) {
  copy(to, from, bytes, omp_get_initial_device(), selected.number);
}

// A target region returns when it has finished.
void wait() {}

}  // namespace km::device

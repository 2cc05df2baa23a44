// The GPU kernels and graph replay, as kernelmark._cuda or kernelmark._hip.
#include "gpu/graph.h"
#include "gpu/kernels.h"

#if !defined(KM_HIP)
#include "gpu/arithmetic.h"
#include "gpu/launches.h"
#endif

namespace km::gpu {
namespace {

#if defined(KM_HIP)
using DeviceProperties = hipDeviceProp_t;
#else
using DeviceProperties = cudaDeviceProp;
#endif

// Raises when there is no driver or no device.
nb::dict describe_device() {
  int device, runtime_version, driver_version;
  size_t free_bytes, total_bytes;
  DeviceProperties properties;
  check(KM_GPU(GetDevice)(&device));
  check(KM_GPU(GetDeviceProperties)(&properties, device));
  check(KM_GPU(MemGetInfo)(&free_bytes, &total_bytes));
  check(KM_GPU(RuntimeGetVersion)(&runtime_version));
  check(KM_GPU(DriverGetVersion)(&driver_version));
  nb::dict facts;
  facts["name"] = static_cast<const char*>(properties.name);
  facts["cache_bytes"] = properties.l2CacheSize;
  facts["free_bytes"] = free_bytes;
  facts["runtime_version"] = runtime_version;
  facts["driver_version"] = driver_version;
#if defined(__HIP_PLATFORM_AMD__)
  facts["target"] = static_cast<const char*>(properties.gcnArchName);
#endif
  return facts;
}

class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device) {
    check(KM_GPU(GetDevice)(&previous_));
    if (device_ != previous_) check(KM_GPU(SetDevice)(device_));
  }
  ~OnDevice() {
    if (device_ != previous_) (void)KM_GPU(SetDevice)(previous_);
  }

 private:
  int device_;
  int previous_;
};

}  // namespace
}  // namespace km::gpu

NB_MODULE(KM_MODULE, module) {
  using namespace km;
  using namespace km::gpu;
  module.attr("KERNELS") = describe(kernels());
  module.attr("COMPILER") = KM_COMPILER;
  module.attr("FLAGS") = KM_FLAGS;

  module.def("describe_device", &describe_device);
  module.def("call", [](uintptr_t kernel, const nb::tuple& inputs, const nb::tuple& outputs,
                        const nb::tuple& ints, const nb::tuple& reals, int device, uintptr_t stream,
                        uintptr_t scratch) {
    const OnDevice guard(device);
    invoke(kernel, make_call(inputs, outputs, ints, reals, 1, stream, scratch));
  });
  module.def("synchronize", [] { check(KM_GPU(DeviceSynchronize)()); });
  // Asked for only when needed, since it loads their code onto the device.
  module.def("arithmetic_loops", [] {
    Registry registry;
#if !defined(KM_HIP)
    add_arithmetic_loops(registry);
#endif
    return describe_loops(registry);
  });
#if !defined(KM_HIP)
  module.def("describe_launches", &describe_launches);
#endif

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<uintptr_t, uintptr_t, const nb::callable&>())
      .def_prop_ro("nodes", &Graph::nodes)
      .def("enqueue", &Graph::enqueue)
      .def("time", &Graph::time);
}

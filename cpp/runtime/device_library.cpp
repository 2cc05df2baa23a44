// The interface that backends/device_library.py calls. Each function returns null or a message.
#include "runtime/device_library.h"

#define KM_EXPORT extern "C" __attribute__((visibility("default"))) const char*

using namespace km::device;

// Reports one record of up to three texts.
using Report = void (*)(const char*, const char*, const char*);

KM_EXPORT km_list_devices(Report report) {
  return catch_errors([=] {
    for (const std::string& name : names()) report(name.c_str(), "", "");
  });
}

KM_EXPORT km_select_device(int index, Report report) {
  return catch_errors([=] {
    const Description device = select(index);
    report("model", device.model.c_str(), "");
    report("is_cpu", device.is_cpu ? "1" : "0", "");
    report("memory_bytes", std::to_string(device.memory_bytes).c_str(), "");
    report("cache_bytes", std::to_string(device.cache_bytes).c_str(), "");
    report("runtime", device.runtime.c_str(), "");
    report("compiler", KM_COMPILER, "");
    report("flags", KM_FLAGS, "");
  });
}

// The third text is the kernel's address in decimal, or why it cannot run.
KM_EXPORT km_list_kernels(Report report) {
  return catch_errors([=] {
    for (const auto& entry : kernels().entries) {
      const std::string address = std::to_string(reinterpret_cast<uintptr_t>(entry.kernel));
      report(entry.op.c_str(), entry.variant.c_str(),
             (entry.kernel ? address : entry.reason).c_str());
    }
  });
}

KM_EXPORT km_allocate(void** address, size_t bytes) {
  return catch_errors([=] { *address = allocate(bytes); });
}

KM_EXPORT km_release(void* address) {
  return catch_errors([=] { release(address); });
}

KM_EXPORT km_copy_in(void* to, const void* from, size_t bytes) {
  return catch_errors([=] { copy_in(to, from, bytes); });
}

KM_EXPORT km_copy_out(void* to, const void* from, size_t bytes) {
  return catch_errors([=] { copy_out(to, from, bytes); });
}

KM_EXPORT km_wait() { return catch_errors(wait); }

// What the SYCL and OpenMP target back ends implement. Each needs a compiler and a C++ runtime of
// its own, so it is a plain shared library, which device_library.cpp gives a C interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "runtime/registry.h"

namespace km::device {

struct Description {
  std::string model;
  bool is_cpu;
  int64_t memory_bytes;  // Zero if unknown, as is the next.
  int64_t cache_bytes;
  std::string runtime;
};

// These throw on failure. A process uses one device at a time.
std::vector<std::string> names();
Description select(int index);
Registry kernels();
void* allocate(size_t bytes);  // Null if there is no room.
void release(void* address);
void copy_in(void* to, const void* from, size_t bytes);
void copy_out(void* to, const void* from, size_t bytes);
void wait();

// Such a call launches nothing, and returns why the device could not run it, if so.
inline bool is_support_query(const km_call* call) { return call->threads == 0; }

// Turns an exception into a message, in the manner of a km_kernel.
template <class Action>
const char* catch_errors(Action action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace km::device

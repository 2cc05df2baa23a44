// The timing loop. CPU kernels are timed by it, and GPU kernels are captured from it.
#pragma once

#include <time.h>

#include <chrono>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/binding.h"

namespace km {

// Seconds of wall time, and of the calling thread's CPU time.
using Elapsed = std::pair<double, double>;

inline double thread_cpu_seconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
}

template <class Step>
Elapsed time_steps(int64_t count, Step step) {
  using Clock = std::chrono::steady_clock;
  // The CPU clock is a system call, so it is read outside the wall clock.
  const double cpu_start = thread_cpu_seconds();
  const auto start = Clock::now();
  for (int64_t i = 0; i < count; ++i) step();
  const std::chrono::duration<double> wall = Clock::now() - start;
  return {wall.count(), thread_cpu_seconds() - cpu_start};
}

// Python's own clocks can be replaced by a kernel that shares the process.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A native kernel bound to a ring of equally spaced copies of its buffers.
class NativeLoop {
 public:
  // A name, the first copy's address, the distance between copies, an integer and a real.
  using Argument = std::tuple<std::string, uintptr_t, int64_t, int64_t, double>;

  // `arguments` start with that many inputs and outputs, the first few of which fill the slots.
  NativeLoop(uintptr_t kernel, const km_call& call, std::vector<Argument> arguments, int inputs,
             int outputs, int64_t slots)
      : kernel_(reinterpret_cast<km_kernel>(kernel)),
        call_(call),
        described_(std::move(arguments)),
        slots_(slots) {
    for (const auto& [name, address, stride, integer, real] : described_) {
      arguments_.push_back({name.c_str(), nullptr, integer, real});
    }
    call_.args = arguments_.data();
    call_.arg_count = int32_t(arguments_.size());
    for (int i = 0; i < inputs + outputs; ++i) {
      const auto& [name, address, stride, integer, real] = described_.at(i);
      void** slot = &arguments_[i].data;
      if (i < inputs && i < KM_MAX_INPUTS) slot = const_cast<void**>(&call_.in[i]);
      if (i >= inputs && i - inputs < KM_MAX_OUTPUTS) slot = &call_.out[i - inputs];
      if (address) arrays_.push_back({&arguments_[i].data, slot, address, stride});
    }
  }

  NativeLoop(const NativeLoop&) = delete;

  Elapsed run(int64_t slot, int64_t count) {
    nb::gil_scoped_release unlocked;
    const km_kernel kernel = kernel_;
    point_at(slot);
    if (slots_ == 1) return time_steps(count, [&] { raise_if(kernel(&call_)); });
    return time_steps(count, [&] {
      raise_if(kernel(&call_));
      if (++slot == slots_) slot = 0;
      point_at(slot);
    });
  }

 private:
  struct RotatingArray {
    void** by_name;
    void** by_position;
    uintptr_t first;
    int64_t stride;
  };

  void point_at(int64_t slot) {
    for (const RotatingArray& array : arrays_) {
      *array.by_name = *array.by_position =
          reinterpret_cast<void*>(array.first + slot * array.stride);
    }
  }

  km_kernel kernel_;
  km_call call_;
  std::vector<Argument> described_;  // Owns the names.
  std::vector<km_argument> arguments_;
  std::vector<RotatingArray> arrays_;
  int64_t slots_;
};

// Calls `function` on each tuple of `arguments` in turn. Also returns the last call's result.
inline std::pair<Elapsed, nb::object> time_python(nb::handle function, const nb::list& arguments,
                                                  int64_t count) {
  const size_t slots = arguments.size();
  if (slots == 0) throw std::invalid_argument("no arguments to call with");
  for (nb::handle slot : arguments) {
    if (!PyTuple_Check(slot.ptr())) throw nb::type_error("arguments must be tuples");
  }
  nb::object result = nb::none();
  size_t slot = 0;
  const Elapsed elapsed = time_steps(count, [&] {
    PyObject* tuple = PyList_GET_ITEM(arguments.ptr(), slot);
    result = nb::steal(PyObject_Vectorcall(function.ptr(), &PyTuple_GET_ITEM(tuple, 0),
                                           size_t(PyTuple_GET_SIZE(tuple)), nullptr));
    if (!result.is_valid()) throw nb::python_error();
    if (++slot == slots) slot = 0;
  });
  return {elapsed, result};
}

}  // namespace km

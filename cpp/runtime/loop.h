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

// Calls `function` on each tuple of `arguments` in turn, whose last items go by the names in
// `keywords`. Results go round `results`, and each is freed just before the call that replaces it.
inline Elapsed time_python(nb::handle function, const nb::list& arguments,
                           const nb::tuple& keywords, const nb::list& results, int64_t count) {
  const size_t slots = arguments.size(), kept = results.size(), named = keywords.size();
  if (slots == 0 || kept == 0) throw std::invalid_argument("nothing to call with or to keep");
  for (nb::handle slot : arguments) {
    if (!PyTuple_Check(slot.ptr()) || nb::len(slot) < named) {
      throw nb::type_error("arguments must be tuples, with a value for each keyword");
    }
  }
  PyObject* const names = named ? keywords.ptr() : nullptr;
  size_t slot = 0, place = 0;
  return time_steps(count, [&] {
    PyObject* const tuple = PyList_GET_ITEM(arguments.ptr(), slot);
    PyObject*& held = PyList_GET_ITEM(results.ptr(), place);
    Py_SETREF(held, Py_NewRef(Py_None));
    PyObject* const result = PyObject_Vectorcall(function.ptr(), &PyTuple_GET_ITEM(tuple, 0),
                                                 size_t(PyTuple_GET_SIZE(tuple)) - named, names);
    if (!result) throw nb::python_error();
    Py_SETREF(held, result);
    if (++slot == slots) slot = 0;
    if (++place == kept) place = 0;
  });
}

}  // namespace km

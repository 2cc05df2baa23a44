// The timing loop. CPU kernels are timed by it, and GPU kernels are captured from it.
#pragma once

#include <time.h>

#include <chrono>
#include <utility>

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

// A native kernel bound to a ring of equally spaced copies of its buffers.
class NativeLoop {
 public:
  NativeLoop(uintptr_t kernel, const km_call& call, const nb::tuple& input_strides,
             const nb::tuple& output_strides, int64_t slots)
      : kernel_(reinterpret_cast<km_kernel>(kernel)), first_(call), slots_(slots) {
    fill_slots<int64_t>(input_strides_, input_strides);
    fill_slots<int64_t>(output_strides_, output_strides);
  }

  Elapsed run(int64_t slot, int64_t count) const {
    nb::gil_scoped_release unlocked;
    const km_kernel kernel = kernel_;
    km_call call = first_;
    if (slots_ == 1) return time_steps(count, [&] { raise_if(kernel(&call)); });
    return time_steps(count, [&] {
      for (int i = 0; i < KM_MAX_INPUTS; ++i) {
        call.in[i] = static_cast<const char*>(first_.in[i]) + slot * input_strides_[i];
      }
      for (int i = 0; i < KM_MAX_OUTPUTS; ++i) {
        call.out[i] = static_cast<char*>(first_.out[i]) + slot * output_strides_[i];
      }
      raise_if(kernel(&call));
      if (++slot == slots_) slot = 0;
    });
  }

 private:
  km_kernel kernel_;
  km_call first_;
  int64_t slots_;
  int64_t input_strides_[KM_MAX_INPUTS] = {};
  int64_t output_strides_[KM_MAX_OUTPUTS] = {};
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

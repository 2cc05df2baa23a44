// What every back end's Python module shares. Arrays cross as bare addresses: converting them
// would cost more than a small kernel does.
#pragma once

#include <nanobind/nanobind.h>

#include <stdexcept>

#include "runtime/registry.h"

namespace km {

namespace nb = nanobind;

template <class Wire, class Slot, size_t Capacity>
void fill_slots(Slot (&slots)[Capacity], const nb::tuple& values) {
  if (values.size() > Capacity) throw std::length_error("too many arguments for a km_call");
  for (size_t i = 0; i < values.size(); ++i) slots[i] = (Slot)nb::cast<Wire>(values[i]);
}

inline km_call make_call(const nb::tuple& inputs, const nb::tuple& outputs, const nb::tuple& ints,
                         const nb::tuple& reals, int threads, uintptr_t stream, uintptr_t scratch) {
  km_call call{};
  fill_slots<uintptr_t>(call.in, inputs);
  fill_slots<uintptr_t>(call.out, outputs);
  fill_slots<int64_t>(call.ints, ints);
  fill_slots<double>(call.reals, reals);
  call.threads = threads;
  call.stream = reinterpret_cast<void*>(stream);
  call.scratch = reinterpret_cast<void*>(scratch);
  return call;
}

inline void raise_if(const char* error) {
  if (error) throw std::runtime_error(error);
}

inline void invoke(uintptr_t kernel, const km_call& call) {
  nb::gil_scoped_release unlocked;
  raise_if(reinterpret_cast<km_kernel>(kernel)(&call));
}

// Maps (op, variant) to the kernel's address, or to the reason why it cannot run.
inline nb::dict describe(const Registry& registry) {
  nb::dict kernels;
  for (const auto& entry : registry.entries) {
    kernels[nb::make_tuple(entry.op.c_str(), entry.variant.c_str())] =
        entry.kernel ? nb::cast(reinterpret_cast<uintptr_t>(entry.kernel))
                     : nb::cast(entry.reason.c_str());
  }
  return kernels;
}

// Each as (format, name, address, FLOPs). The address is 0 where a loop is lacking.
inline nb::list describe_loops(const Registry& registry) {
  nb::list loops;
  for (const auto& [format, name, kernel, flops] : registry.loops) {
    loops.append(nb::make_tuple(format, name, reinterpret_cast<uintptr_t>(kernel), flops));
  }
  return loops;
}

}  // namespace km

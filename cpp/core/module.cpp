// kernelmark._core: the timing loop, the CPU kernels and control of the worker's threads.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>
#include <signal.h>
#include <sys/prctl.h>

#include <cfenv>

#include "core/loop.h"
#include "cpu/kernels.h"
#include "cpu/threads.h"

namespace km {
namespace {

// The kernel may hold the interpreter or never return, so Python cannot do this job.
void die_with_parent() {
  signal(SIGHUP, [](int) { kill(0, SIGKILL); });
  prctl(PR_SET_PDEATHSIG, SIGHUP);
}

struct FloatingPointGuard {
  std::fenv_t saved;
};

uintptr_t capsule_address(nb::handle capsule) {
  if (!PyCapsule_IsValid(capsule.ptr(), KM_CAPSULE_NAME)) {
    throw nb::type_error("a kernel must be a function, or a capsule named " KM_CAPSULE_NAME);
  }
  return reinterpret_cast<uintptr_t>(PyCapsule_GetPointer(capsule.ptr(), KM_CAPSULE_NAME));
}

km_kernel tuned_sum;

// The whole path from an array to its sum, for calls so small that Python would dominate.
// Returns None for anything but a contiguous NumPy array of float32.
PyObject* sum_array(PyObject*, PyObject* object) {
  constexpr int64_t kWorthUnlocking = 16 << 10;
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  if (!PyArray_CheckExact(object) || PyArray_TYPE(array) != NPY_FLOAT32 ||
      !PyArray_ISCARRAY_RO(array)) {
    Py_RETURN_NONE;
  }
  const int64_t count = PyArray_SIZE(array);
  double total;
  const km_call call{{PyArray_DATA(array)}, {&total}, {count}, {},
                     default_threads(),     nullptr,  nullptr};
  if (count < kWorthUnlocking) {
    tuned_sum(&call);
  } else {
    nb::gil_scoped_release unlocked;
    tuned_sum(&call);
  }
  return PyFloat_FromDouble(total);
}

// Zero unless the array is contiguous and its elements aligned.
uintptr_t address_of(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  return PyArray_ISCARRAY_RO(array) ? reinterpret_cast<uintptr_t>(PyArray_DATA(array)) : 0;
}

PyMethodDef raw_functions[] = {{"sum_array", sum_array, METH_O, nullptr}, {}};

}  // namespace
}  // namespace km

NB_MODULE(_core, module) {
  using namespace km;
  if (_import_array() != 0) throw nb::python_error();
  const Registry registry = cpu_kernels();
  for (const auto& entry : registry.entries) {
    if (entry.op == "sum" && entry.variant == "tuned") tuned_sum = entry.kernel;
  }
  module.attr("KERNELS") = describe(registry);
  module.attr("INSTRUCTION_SET") = instruction_set_name();
  module.attr("COMPILER") = KM_COMPILER;
  module.attr("FLAGS") = KM_FLAGS;
  module.attr("BUILD_TYPE") = KM_BUILD_TYPE;
  module.attr("SCRATCH_BYTES") = KM_SCRATCH_BYTES;
  module.attr("MAX_INPUTS") = KM_MAX_INPUTS;
  module.attr("MAX_OUTPUTS") = KM_MAX_OUTPUTS;
  module.attr("MAX_THREADS") = kMaxThreads;

  module.def("call", [](uintptr_t kernel, const nb::tuple& inputs, const nb::tuple& outputs,
                        const nb::tuple& ints, const nb::tuple& reals, int threads) {
    invoke(kernel,
           make_call(inputs, outputs, ints, reals, threads ? threads : default_threads(), 0, 0));
  });
  module.def("address_of", &address_of);
  if (PyModule_AddFunctions(module.ptr(), raw_functions) != 0) throw nb::python_error();

  nb::class_<km_call>(module, "Call").def(nb::new_(&make_call));
  nb::class_<NativeLoop>(module, "NativeLoop")
      .def(nb::init<uintptr_t, const km_call&, const nb::tuple&, const nb::tuple&, int64_t>())
      .def("run", &NativeLoop::run);
  module.def("time_python", &time_python);

  module.def("capsule_address", &capsule_address, nb::arg().none());
  nb::class_<FloatingPointGuard>(module, "FloatingPointGuard")
      .def(nb::init<>())
      .def("__enter__", [](FloatingPointGuard& guard) { std::fegetenv(&guard.saved); })
      .def("__exit__", [](FloatingPointGuard& guard, nb::args) { std::fesetenv(&guard.saved); });

  module.def("set_default_threads", &set_default_threads);
  module.def("pin_threads", &pin_threads);
  module.def("unpin_threads", &unpin_threads);
  module.def("wait_for_idle_threads", &wait_for_idle_threads);
  module.def("die_with_parent", &die_with_parent);
}

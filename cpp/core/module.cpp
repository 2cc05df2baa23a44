// kernelmark._core: the timing loop, the CPU kernels and control of the worker's threads.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <signal.h>
#include <sys/prctl.h>

#include <cstring>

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

km_kernel tuned_sum;

// The whole path from an array to its sum, for calls so small that Python would dominate.
// Returns None for anything but contiguous, aligned float32.
PyObject* sum_buffer(PyObject*, PyObject* array) {
  constexpr Py_ssize_t kBytesWorthUnlocking = 64 << 10;
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    Py_RETURN_NONE;
  }
  const bool is_float32 = std::strcmp(view.format, "f") == 0;
  double total = 0;
  km_call call{{view.buf}, {&total}, {view.len / 4}, {}, 1, nullptr, nullptr};
  if (is_float32 && view.len < kBytesWorthUnlocking) {
    tuned_sum(&call);
  } else if (is_float32) {
    nb::gil_scoped_release unlocked;
    call.threads = default_threads();
    tuned_sum(&call);
  }
  PyBuffer_Release(&view);
  if (!is_float32) Py_RETURN_NONE;
  return PyFloat_FromDouble(total);
}

// Asks for no format, since NumPy has none to give for ml_dtypes.
uintptr_t address_of(nb::handle array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_STRIDES) != 0) throw nb::python_error();
  const auto address = reinterpret_cast<uintptr_t>(view.buf);
  PyBuffer_Release(&view);
  return address;
}

PyMethodDef raw_functions[] = {{"sum_buffer", sum_buffer, METH_O, nullptr}, {}};

}  // namespace
}  // namespace km

NB_MODULE(_core, module) {
  using namespace km;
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

  module.def("set_default_threads", &set_default_threads);
  module.def("pin_threads", &pin_threads);
  module.def("unpin_threads", &unpin_threads);
  module.def("wait_for_idle_threads", &wait_for_idle_threads);
  module.def("die_with_parent", &die_with_parent);
}

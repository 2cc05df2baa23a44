// kernelmark._core: the timing loop, the CPU kernels and control of the worker's threads.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>
#include <signal.h>
#include <sys/prctl.h>

#include <cfenv>
#include <optional>

#include "cpu/kernels.h"
#include "runtime/counters.h"
#include "runtime/loop.h"
#include "runtime/shared_memory.h"
#include "runtime/threads.h"

namespace km {
namespace {

// The process may be paused, or in a kernel that never returns, so Python cannot do this job.
void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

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

void run_unlocked_if_long(km_kernel kernel, const km_call& call) {
  constexpr int64_t kWorthUnlocking = 16 << 10;
  std::optional<nb::gil_scoped_release> unlocked;
  if (call.ints[0] >= kWorthUnlocking) unlocked.emplace();
  kernel(&call);
}

// The whole path from an array to its sum, for calls so small that Python would dominate.
// Returns None for anything but a contiguous NumPy array of float32.
PyObject* sum_array(PyObject*, PyObject* object) {
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  if (!PyArray_CheckExact(object) || PyArray_TYPE(array) != NPY_FLOAT32 ||
      !PyArray_ISCARRAY_RO(array)) {
    Py_RETURN_NONE;
  }
  const int64_t count = PyArray_SIZE(array);
  double total;
  km_call call{};
  call.in[0] = PyArray_DATA(array), call.out[0] = &total, call.ints[0] = count;
  call.threads = default_threads();
  run_unlocked_if_long(tuned_sum, call);
  return PyFloat_FromDouble(total);
}

// The same for an elementwise kernel: map_arrays(kernel, code, dtype, out, *operands), where `code`
// follows the count in ints. Returns None for whatever needs a copy or an error.
PyObject* map_arrays(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  constexpr int kFirstOperand = 4;
  if (count <= kFirstOperand || count > kFirstOperand + KM_MAX_INPUTS) Py_RETURN_NONE;
  const auto array_at = [&](int index) {
    return reinterpret_cast<PyArrayObject*>(arguments[index]);
  };
  PyArrayObject* first = array_at(kFirstOperand);
  const auto fits = [&](int index) {
    return PyArray_CheckExact(arguments[index]) && PyArray_ISCARRAY_RO(array_at(index)) &&
           reinterpret_cast<PyObject*>(PyArray_DESCR(array_at(index))) == arguments[2] &&
           PyArray_SAMESHAPE(array_at(index), first);
  };
  for (int index = kFirstOperand; index < count; ++index) {
    if (!fits(index)) Py_RETURN_NONE;
  }
  const bool has_out = arguments[3] != Py_None;
  if (has_out && !(fits(3) && PyArray_ISWRITEABLE(array_at(3)))) Py_RETURN_NONE;
  km_call call{};
  call.ints[0] = PyArray_SIZE(first), call.ints[1] = PyLong_AsLong(arguments[1]);
  call.threads = default_threads();
  for (int index = kFirstOperand; index < count; ++index) {
    call.in[index - kFirstOperand] = PyArray_DATA(array_at(index));
    const auto apart =
        has_out ? std::abs(PyArray_BYTES(array_at(index)) - PyArray_BYTES(array_at(3))) : 0;
    if (apart > 0 && apart < PyArray_NBYTES(first)) Py_RETURN_NONE;
  }
  PyObject* out =
      has_out ? Py_NewRef(arguments[3]) : PyArray_NewLikeArray(first, NPY_CORDER, nullptr, 0);
  if (!out) return nullptr;
  call.out[0] = PyArray_DATA(reinterpret_cast<PyArrayObject*>(out));
  run_unlocked_if_long(reinterpret_cast<km_kernel>(PyLong_AsVoidPtr(arguments[0])), call);
  return out;
}

// Zero unless the array is contiguous and its elements aligned.
uintptr_t address_of(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  return PyArray_ISCARRAY_RO(array) ? reinterpret_cast<uintptr_t>(PyArray_DATA(array)) : 0;
}

PyMethodDef raw_functions[] = {
    {"sum_array", sum_array, METH_O, nullptr},
    {"map_arrays", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(map_arrays)),
     METH_FASTCALL, nullptr},
    {}};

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
  module.attr("ARITHMETIC_LOOPS") = describe_loops(registry);
  module.attr("INSTRUCTION_SET") = instruction_set_name();
  module.attr("COMPILER") = KM_COMPILER;
  module.attr("FLAGS") = KM_FLAGS;
  module.attr("BUILD_TYPE") = KM_BUILD_TYPE;
  module.attr("SCRATCH_BYTES") = KM_SCRATCH_BYTES;
  module.attr("MAX_INPUTS") = KM_MAX_INPUTS;
  module.attr("MAX_OUTPUTS") = KM_MAX_OUTPUTS;
  module.attr("MAX_INTS") = KM_MAX_INTS;
  module.attr("MAX_REALS") = KM_MAX_REALS;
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
      .def(nb::init<uintptr_t, const km_call&, std::vector<NativeLoop::Argument>, int, int,
                    int64_t>())
      .def("run", &NativeLoop::run);
  module.def("time_python", &time_python);
  module.def("now", &now);
  module.def("open_counter", &open_counter);
  module.def("create_shared_memory", &create_shared_memory);
  module.def("attach_shared_memory", &attach_shared_memory);

  module.def("capsule_address", &capsule_address, nb::arg().none());
  nb::class_<FloatingPointGuard>(module, "FloatingPointGuard")
      .def(nb::init<>())
      .def("__enter__", [](FloatingPointGuard& guard) { std::fegetenv(&guard.saved); })
      .def("__exit__", [](FloatingPointGuard& guard, nb::args) { std::fesetenv(&guard.saved); });

  module.def("set_default_threads", &set_default_threads);
  module.def("allow_openmp_after_fork", &allow_openmp_after_fork);
  module.def("pin_threads", &pin_threads);
  module.def("unpin_threads", &unpin_threads);
  module.def("wait_for_idle_threads", &wait_for_idle_threads);
  module.def("die_with_parent", &die_with_parent);
}

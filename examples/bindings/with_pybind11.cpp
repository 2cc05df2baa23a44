#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "total.h"

namespace py = pybind11;

PYBIND11_MODULE(with_pybind11, module) {
  using Floats = py::array_t<float, py::array::c_style>;
  module.def(
      "total", [](const Floats& x) { return total(x.data(), x.size()); }, py::arg("x").noconvert());
  module.attr("pointer") = py::capsule(reinterpret_cast<void*>(total_kernel), KM_CAPSULE_NAME);
}

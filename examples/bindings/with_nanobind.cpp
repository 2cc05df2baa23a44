#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "total.h"

namespace nb = nanobind;

NB_MODULE(with_nanobind, module) {
  using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
  // Without noconvert, an array of another type would be copied, and the copy timed.
  module.def("total", [](Floats x) { return total(x.data(), x.size()); }, nb::arg("x").noconvert());
  module.attr("pointer") = nb::capsule(reinterpret_cast<void*>(total_kernel), KM_CAPSULE_NAME);
}

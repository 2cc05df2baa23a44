// The emulated kernels, behind the part of kernelmark._hip that kernelmark.kernels uses.
#include "gpu/kernels.h"
#include "runtime/binding.h"

NB_MODULE(emulated_hip, module) {
  using namespace km;
  module.attr("KERNELS") = describe(gpu::kernels());
  module.def("call", [](uintptr_t kernel, const nb::tuple& inputs, const nb::tuple& outputs,
                        const nb::tuple& ints, const nb::tuple& reals, int, uintptr_t stream,
                        uintptr_t scratch) {
    invoke(kernel, make_call(inputs, outputs, ints, reals, 1, stream, scratch));
  });
}

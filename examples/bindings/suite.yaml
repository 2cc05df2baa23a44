# Run `make` here first. With one element, the time is that of the call.
suites:
  call_cost:
    op: sum
    params: {n: 1}
    kernels:
      - {name: nanobind, python: "with_nanobind:total"}
      - {name: pybind11, python: "with_pybind11:total"}
      - {name: ctypes, python: "with_ctypes.py:total"}
      - {name: nanobind pointer, python: "with_nanobind:pointer"}
      - {name: pybind11 pointer, python: "with_pybind11:pointer"}
    baseline: ctypes

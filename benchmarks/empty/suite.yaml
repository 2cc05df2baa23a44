# What the timing loop itself costs.
suites:
  empty:
    kernels:
      - {name: native, source: nothing.cpp}
      - {name: python, python: "nothing.py:nothing"}

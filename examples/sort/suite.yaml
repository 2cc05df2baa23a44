suites:
  sort:
    reference: "reference.py:sort"
    params: {n: 50_000}
    inputs: {x: "fp32[n]"}
    kernels:
      - {name: std_sort, source: sort.cpp, call: "sort_keys(x, n)"}

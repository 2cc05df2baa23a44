build: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
suites:
  existing: {google_benchmark: build/benchmarks}
  checked:
    reference: "reference.py:smooth"
    params: {n: 100_000}
    inputs: {x: "fp32[n]"}
    kernels:
      - {name: library, source: src/smooth.h, flags: [-Lbuild, -lsmooth], call: "smooth(n, x, out)"}

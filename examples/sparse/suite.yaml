suites:
  sparse:
    reference: "product.py:product"
    params: {n: 1000}
    inputs: {values: "fp32[n, n]", mask: "bool[n, n].density(0.05)", x: "fp32[n, 16]"}
    kernels:
      - {name: csr, python: "product.py:csr_product", setup: "product.py:to_csr"}

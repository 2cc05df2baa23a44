suites:
  softmax:
    op: "softmax.py:Softmax"
    params: {rows: 512}
    kernels:
      - {name: textbook, python: "softmax.py:textbook"}
      - {name: no_temporaries, python: "softmax.py:no_temporaries"}
    baseline: textbook

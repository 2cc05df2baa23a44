# Wave scans of 256 MiB. For the CPU, set KERNELS=cpu.tuned,cpu.numpy and BASELINE=cpu.numpy.
defaults:
  min_time: 6ms
  max_time: 12ms
  kernels: ${KERNELS:-cuda.tuned,cuda.plain}
  baseline: ${BASELINE:-cuda.plain}
  threads: max

suites:
  sweep:
    op: wave_prefix
    params:
      dtype: [int8, uint16, int32, uint64, fp16, fp32, fp64]
    cases:
      - {n: 256MiB, fn: max, mode: inclusive, components: [1, 4], masks: [full, scattered]}
      - {n: 256MiB, fn: min, mode: exclusive, masks: [full, split]}
      - {n: 256MiB, fn: min, mode: exclusive, components: 4x4}
      - {n: 255MiB, fn: max, mode: inclusive, components: 3}

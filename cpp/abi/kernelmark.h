/* The C ABI between the runner and every native kernel. docs/operations.md says what each
   operation puts in each slot. */
#ifndef KERNELMARK_H
#define KERNELMARK_H

#include <stdint.h>

#define KM_MAX_INPUTS 4
#define KM_MAX_OUTPUTS 2
#define KM_MAX_INTS 8
#define KM_MAX_REALS 4
#define KM_SCRATCH_BYTES (1 << 20)

typedef struct km_call {
  const void* in[KM_MAX_INPUTS]; /* Contiguous; NULL for an input that the case lacks. */
  void* out[KM_MAX_OUTPUTS];
  int64_t ints[KM_MAX_INTS]; /* Sizes and choices. */
  double reals[KM_MAX_REALS];
  int32_t threads; /* The most threads that the kernel may use. */
  void* stream;    /* GPU only: launch everything here. */
  void* scratch;   /* GPU only: KM_SCRATCH_BYTES, zero before the first call, then the kernel's. */
} km_call;

/* Returns NULL, or a message that outlives the call and says why it failed. */
typedef const char* (*km_kernel)(const km_call* call);

/* What a `source:` file defines. */
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) const char* kernelmark_kernel(const km_call* call);

/* The name of a PyCapsule in which a Python module hands over a km_kernel. */
#define KM_CAPSULE_NAME "kernelmark.kernel"

typedef enum km_format {
  KM_NONE = -1,
  KM_FP32,
  KM_FP16,
  KM_BF16,
  KM_FP8,
  KM_FP4,
  KM_MXFP8,
  KM_MXFP4
} km_format;

#endif

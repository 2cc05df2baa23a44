/* The C ABI between the runner and every native kernel. docs/operations.md says what each
   operation puts in each slot. */
#ifndef KERNELMARK_H
#define KERNELMARK_H

#include <stdint.h>
#include <string.h>

#define KM_MAX_INPUTS 4
#define KM_MAX_OUTPUTS 2
#define KM_MAX_INTS 8
#define KM_MAX_REALS 4
#define KM_SCRATCH_BYTES (1 << 20)

/* An array or a scalar of the operation's signature. */
typedef struct km_argument {
  const char* name;
  void* data; /* An array's first element; NULL for a scalar, or an array that the case lacks. */
  int64_t integer; /* An int or bool scalar, or the number of an array's elements. */
  double real;     /* Any scalar. */
} km_argument;

typedef struct km_call {
  const void* in[KM_MAX_INPUTS]; /* Contiguous; NULL for an input that the case lacks. */
  void* out[KM_MAX_OUTPUTS];
  int64_t ints[KM_MAX_INTS]; /* Sizes and choices. */
  double reals[KM_MAX_REALS];
  int32_t threads; /* The most threads that the kernel may use. */
  void* stream;    /* GPU only: launch everything here. */
  void* scratch;   /* GPU only: KM_SCRATCH_BYTES, zero before the first call, then the kernel's. */
  /* Every input, then every output, then every scalar. The slots above hold only the first few. */
  const km_argument* args;
  int32_t arg_count;
} km_call;

/* The argument of that name, or NULL. A very short kernel should index `args` instead. */
static inline const km_argument* km_arg(const km_call* call, const char* name) {
  for (int32_t i = 0; i < call->arg_count; ++i) {
    if (strcmp(call->args[i].name, name) == 0) return &call->args[i];
  }
  return NULL;
}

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

// sum: n float32 values -> one float64.
#pragma once

#include "abi/kernelmark.h"
#include "runtime/portable.h"

namespace km {

struct SumCall {
  const float* values;
  int64_t count;
  double* total;

  KM_INLINE explicit SumCall(const km_call* call)
      : values(static_cast<const float*>(call->in[0])),
        count(call->ints[0]),
        total(static_cast<double*>(call->out[0])) {}
};

}  // namespace km

// The limit kernels read every input, write every output and compute nothing. ints holds the
// size in bytes of each input slot, then of each output slot.
#pragma once

#include "abi/kernelmark.h"
#include "runtime/portable.h"

namespace km {

struct LimitCall {
  const uint8_t* in[KM_MAX_INPUTS] = {};
  uint8_t* out[KM_MAX_OUTPUTS] = {};
  int64_t in_bytes[KM_MAX_INPUTS] = {};
  int64_t out_bytes[KM_MAX_OUTPUTS] = {};
  int reads = 0;
  int writes = 0;
  int64_t longest = 0;
  int64_t total = 0;

  KM_INLINE explicit LimitCall(const km_call* call) {
    for (int slot = 0; slot < KM_MAX_INPUTS + KM_MAX_OUTPUTS; ++slot) {
      const int64_t bytes = call->ints[slot];
      if (bytes == 0) continue;
      if (slot < KM_MAX_INPUTS) {
        in[reads] = static_cast<const uint8_t*>(call->in[slot]);
        in_bytes[reads++] = bytes;
      } else {
        out[writes] = static_cast<uint8_t*>(call->out[slot - KM_MAX_INPUTS]);
        out_bytes[writes++] = bytes;
      }
      longest = greater(longest, bytes);
      total += bytes;
    }
  }

  KM_INLINE bool is_uniform() const { return longest * (reads + writes) == total; }
};

}  // namespace km

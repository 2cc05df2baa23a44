// Fitting a job of runtime/rowwise.h to the kernel in gpu/rowwise.h.
#pragma once

#include "gpu/rowwise.h"

namespace km::gpu {

// In one launch. At up to 8 bytes of input each, offsets and thread numbers stay under 2^31.
constexpr int64_t kMostOutputs = 1 << 27;

template <class Formula, class In, class Out, int Outputs>
bool is_aligned_for(const Rowwise& job) {
  return job.dim % Outputs == 0 && is_aligned(job.bias, 16) &&
         is_aligned(job.in, widest_access(Outputs * Formula::kArity * In::kBits / 8)) &&
         is_aligned(job.out, widest_access(Outputs * Out::kBits / 8));
}

// Where rows play no part, regroups the values into rows of a length that suits wide accesses.
template <class In, class Out>
Rowwise regrouped(Rowwise job) {
  const int64_t outputs = job.rows * job.dim;
  const int64_t dim = lesser<int64_t>(outputs & -outputs, 1024);
  if (job.is_flat<In, Out>() && dim >= kBlock) {
    job.rows = outputs / dim;
    job.dim = dim;
  }
  return job;
}

// Lays `count` rows end to end as one. Only for formats without blocks or nibbles.
inline Rowwise joined(Rowwise job, int count) {
  job.rows /= count;
  job.dim *= count;
  return job;
}

// The job from `row` and `column` on. `column` must start a block.
template <class Formula, class In, class Out>
Rowwise advanced(Rowwise job, const Pitches& pitch, int64_t row, int64_t column) {
  const int64_t input = column * Formula::kArity;
  job.in += row * pitch.in + In::bytes(input);
  job.out += row * pitch.out + Out::bytes(column);
  if (In::kBlockScaled) job.in_scales += row * pitch.in_scales + input / kBlock;
  if (Out::kBlockScaled) job.out_scales += row * pitch.out_scales + column / kBlock;
  job.bias += input * job.bias_bytes();
  job.rows -= row;
  job.dim -= column;
  return job;
}

template <class In, class Out, class Layout, class Formula>
const char* launch_rowwise(const km_call* call, const Rowwise& job, const Formula& formula) {
  if (job.dim == 0) return nullptr;
  const Pitches pitch = Pitches::of<Formula, In, Out>(job.dim);
  const int64_t most_rows = greater<int64_t>(kMostOutputs / (pitch.out_scales * kBlock), 1);
  for (int64_t row = 0; row < job.rows; row += most_rows) {
    for (int64_t column = 0; column < job.dim; column += kMostOutputs) {
      Rowwise rest = advanced<Formula, In, Out>(job, pitch, row, column);
      rest.rows = lesser(rest.rows, most_rows);
      rest.dim = lesser(rest.dim, kMostOutputs);
      const int64_t width = Out::kBlockScaled ? ceil_div(rest.dim, kBlock) * kBlock : rest.dim;
      const int64_t per_row = ceil_div(width, Layout::kOutputs);
      // A pitch that does not fit belongs to a part of one row, where it is multiplied by zero.
      const RowwisePart part{rest,
                             uint32_t(pitch.in),
                             uint32_t(pitch.in_scales),
                             uint32_t(pitch.out),
                             uint32_t(pitch.out_scales),
                             Divisor(uint32_t(per_row)),
                             uint32_t(resident_threads()),
                             Divisor(uint32_t(Layout::kJoined ? Rowwise(call).dim : 1))};
      const int64_t threads = ceil_div(rest.rows, Layout::kDepth) * per_row;
      const int block = block_size_for(threads, Layout::kThreads);
      if (const char* error = launch(rowwise_kernel<Formula, In, Out, Layout>,
                                     ceil_div(threads, block), block, call, part, formula)) {
        return error;
      }
    }
  }
  return nullptr;
}

}  // namespace km::gpu

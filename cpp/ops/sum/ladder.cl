// The classic reductions, each a step on from the one before. A work-group leaves one partial sum.
// A barrier follows every step: nothing in OpenCL makes the items of a group run in lock-step.

#define REDUCTION(name) \
  kernel void name(OPERAND(values), OPERAND(partials), OPERAND(total), ulong count)
#define VALUE(index) ((index) < count ? ARRAY(float, values)[index] : 0.0f)
#define FINISH(sum) \
  if (get_local_id(0) == 0 && count > 0) store_sum(sum, ARRAY(float, partials), ARRAY(ulong, total))

// The bits of `value` as a float64, which the device need not support.
ulong widened(float value) {
  int exponent;
  const ulong fraction = as_uint(frexp(value, &exponent)) & 0x7FFFFF;
  const ulong sign = (ulong)(as_uint(value) >> 31) << 63;
  if (value == 0) return sign;
  if (!isfinite(value)) return sign | 0x7FFUL << 52 | (isnan(value) ? 1UL << 51 : 0);
  return sign | (ulong)(exponent + 1022) << 52 | fraction << 29;
}

void store_sum(float sum, global float* partials, global ulong* total) {
  if (get_num_groups(0) == 1) {
    *total = widened(sum);
  } else {
    partials[get_group_id(0)] = sum;
  }
}

void share(local float* sums, float value) {
  sums[get_local_id(0)] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Adds the second `width` sums to the first.
void fold(local float* sums, uint width) {
  const uint item = get_local_id(0);
  if (item < width) sums[item] += sums[item + width];
  barrier(CLK_LOCAL_MEM_FENCE);
}

void fold_down_to(local float* sums, uint left) {
  for (uint width = get_local_size(0) / 2; width >= left; width /= 2) fold(sums, width);
}

void fold_last_64(local float* sums) {
  fold(sums, 32);
  fold(sums, 16);
  fold(sums, 8);
  fold(sums, 4);
  fold(sums, 2);
  fold(sums, 1);
}

void fold_unrolled(local float* sums) {
  if (WORK_GROUP > 512) fold(sums, 512);
  if (WORK_GROUP > 256) fold(sums, 256);
  if (WORK_GROUP > 128) fold(sums, 128);
  if (WORK_GROUP > 64) fold(sums, 64);
  fold_last_64(sums);
}

ulong first_of_two(void) { return get_group_id(0) * 2 * get_local_size(0) + get_local_id(0); }

// Every node of the binary tree has a place of its own, with the root at 1.
REDUCTION(tree) {
  local float nodes[2 * WORK_GROUP];
  share(nodes + WORK_GROUP, VALUE(get_global_id(0)));
  for (uint width = get_local_size(0) / 2; width > 0; width /= 2) {
    const uint node = width + get_local_id(0);
    if (node < 2 * width) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  FINISH(nodes[1]);
}

// In place. The busy items are scattered, so branches diverge.
REDUCTION(modulo) {
  local float sums[WORK_GROUP];
  const uint item = get_local_id(0);
  share(sums, VALUE(get_global_id(0)));
  for (uint stride = 1; stride < get_local_size(0); stride *= 2) {
    if (item % (2 * stride) == 0) sums[item] += sums[item + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  FINISH(sums[0]);
}

// The busy items are neighbours, but their addresses collide in the banks.
REDUCTION(strided) {
  local float sums[WORK_GROUP];
  share(sums, VALUE(get_global_id(0)));
  for (uint stride = 1; stride < get_local_size(0); stride *= 2) {
    const uint index = 2 * stride * get_local_id(0);
    if (index < get_local_size(0)) sums[index] += sums[index + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  FINISH(sums[0]);
}

REDUCTION(sequential) {
  local float sums[WORK_GROUP];
  share(sums, VALUE(get_global_id(0)));
  fold_down_to(sums, 1);
  FINISH(sums[0]);
}

REDUCTION(two_loads) {
  local float sums[WORK_GROUP];
  share(sums, VALUE(first_of_two()) + VALUE(first_of_two() + WORK_GROUP));
  fold_down_to(sums, 1);
  FINISH(sums[0]);
}

REDUCTION(unrolled_tail) {
  local float sums[WORK_GROUP];
  share(sums, VALUE(first_of_two()) + VALUE(first_of_two() + WORK_GROUP));
  fold_down_to(sums, 64);
  fold_last_64(sums);
  FINISH(sums[0]);
}

FIXED_SIZE REDUCTION(unrolled) {
  local float sums[WORK_GROUP];
  share(sums, VALUE(first_of_two()) + VALUE(first_of_two() + WORK_GROUP));
  fold_unrolled(sums);
  FINISH(sums[0]);
}

// Few groups stride over everything, so that the tree is paid for once in many values.
FIXED_SIZE REDUCTION(brent) {
  local float sums[WORK_GROUP];
  float sum = 0;
  for (ulong index = first_of_two(); index < count; index += 2 * get_global_size(0)) {
    sum += VALUE(index) + VALUE(index + WORK_GROUP);
  }
  share(sums, sum);
  fold_unrolled(sums);
  FINISH(sums[0]);
}

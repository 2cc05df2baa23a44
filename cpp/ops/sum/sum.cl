// The tuned sum, in float64. It takes two launches, since OpenCL 1.2 does not promise that one
// work-group sees what another wrote.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef VECTOR(double, LANES) Doubles;

// Right in the first item.
double group_total(local double* sums, double own) {
  const uint item = get_local_id(0);
  sums[item] = own;
  UNROLLED for (uint width = WORK_GROUP / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < width) sums[item] += sums[item + width];
  }
  return item == 0 ? sums[0] : 0;
}

double lane_total(Doubles lanes) {
#if LANES == 16
  const double4 four = (lanes.lo + lanes.hi).lo + (lanes.lo + lanes.hi).hi;
#else
  const double4 four = lanes;
#endif
  return (four.x + four.y) + (four.z + four.w);
}

FIXED_SIZE kernel void sum_shares(OPERAND(values), OPERAND(partials), OPERAND(total), ulong bytes,
                                  ulong pitch) {
  local double sums[WORK_GROUP];
  Doubles lanes = 0;
  FOR_EACH_STEP(first, pitch) {
    Words loaded[DEPTH];
    load_step(loaded, ARRAY(Words, values), first, pitch, bytes / sizeof(Words));
    Doubles step = VECTOR(convert_double, LANES)(VECTOR(as_float, LANES)(loaded[0]));
    UNROLLED for (int run = 1; run < DEPTH; ++run) {
      step += VECTOR(convert_double, LANES)(VECTOR(as_float, LANES)(loaded[run]));
    }
    lanes += step;
  }
  double own = lane_total(lanes);
  FOR_EACH_LEFTOVER(index, float, bytes) own += ARRAY(float, values)[index];
  const double sum = group_total(sums, own);
  if (get_local_id(0) == 0 && bytes > 0) {
    global double* to = get_num_groups(0) == 1 ? ARRAY(double, total) : ARRAY(double, partials);
    to[get_group_id(0)] = sum;
  }
}

FIXED_SIZE kernel void sum_partials(OPERAND(partials), OPERAND(total), ulong count) {
  local double sums[WORK_GROUP];
  double own = 0;
  for (ulong index = get_local_id(0); index < count; index += WORK_GROUP) {
    own += ARRAY(double, partials)[index];
  }
  const double sum = group_total(sums, own);
  if (get_local_id(0) == 0 && count > 0) *ARRAY(double, total) = sum;
}

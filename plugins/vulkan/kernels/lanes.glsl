// Combines partial results across the invocations, or lanes, that share one output. A partial
// result is a value and, for REDUCE_ARG_MAX and REDUCE_ARG_MIN, its position in `z`.

shared uvec3 partials[GROUP_SIZE];

bool finds_position(uint operation) { return operation == REDUCE_ARG_MAX || operation == REDUCE_ARG_MIN; }

uvec3 identity(uint operation) {
  if (operation == REDUCE_MAX || operation == REDUCE_ARG_MAX) return uvec3(lowest(), ~0u);
  if (operation == REDUCE_MIN || operation == REDUCE_ARG_MIN) return uvec3(highest(), ~0u);
  return uvec3(number(operation == REDUCE_PRODUCT ? 1 : 0), 0);
}

uvec3 combine(uint operation, uvec3 a, uvec3 b) {
  if (finds_position(operation)) {
    const bool is_better = operation == REDUCE_ARG_MAX ? is_less(a.xy, b.xy) : is_less(b.xy, a.xy);
    return is_better || (is_equal(a.xy, b.xy) && b.z < a.z) ? b : a;
  }
  if (operation == REDUCE_MAX) return uvec3(maximum(a.xy, b.xy), 0);
  if (operation == REDUCE_MIN) return uvec3(minimum(a.xy, b.xy), 0);
  return uvec3(operation == REDUCE_PRODUCT ? multiply(a.xy, b.xy) : add(a.xy, b.xy), 0);
}

#ifdef SUBGROUPS
float combine_in_subgroup(uint operation, float x) {
  if (operation == REDUCE_PRODUCT) return subgroupMul(x);
  if (operation != REDUCE_MAX && operation != REDUCE_MIN) return subgroupAdd(x);
  const float extreme = operation == REDUCE_MAX ? subgroupMax(x) : subgroupMin(x);
  return subgroupOr(is_nan(x) ? 1u : 0u) != 0 ? NAN : extreme;
}

// Assumes nothing about the size of subgroups, or about which invocations they hold.
uvec3 combine_whole_group(uint operation, float mine) {
  const float ours = combine_in_subgroup(operation, mine);
  if (subgroupElect()) partials[gl_SubgroupID].x = floatBitsToUint(ours);
  barrier();
  uvec3 total = identity(operation);
  for (uint i = 0; i < gl_NumSubgroups; i++) {
    total = combine(operation, total, uvec3(partials[i].x, 0, 0));
  }
  barrier();
  return total;
}
#endif

// The whole group must call this, and each lane gets its output's total. `lanes` is a power of two,
// and the lanes of one output are `lane_stride` invocations apart.
uvec3 combine_lanes(uint operation, uvec3 mine, uint lane, uint lanes, uint lane_stride) {
#ifdef SUBGROUPS
  if (INPUT == DTYPE_FLOAT32 && !finds_position(operation) && lanes == GROUP_SIZE) {
    return combine_whole_group(operation, as_float(mine.xy));
  }
#endif
  const uint self = gl_LocalInvocationID.x;
  partials[self] = mine;
  barrier();
  for (uint distance = lanes / 2; distance > 0; distance /= 2) {
    if (lane < distance) {
      partials[self] = combine(operation, partials[self], partials[self + distance * lane_stride]);
    }
    barrier();
  }
  const uvec3 total = partials[self - lane * lane_stride];
  barrier();
  return total;
}

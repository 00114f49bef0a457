#include "opdock/sdk/gather.h"

#include <inttypes.h>

static od_status count_axes(od_shape shape, int64_t begin, int64_t end, int64_t *out) {
  return od_shape_count(od_shape_of(end - begin, end > begin ? shape.dims + begin : NULL), out);
}

od_status od_gather_resolve(od_shape params, od_shape indices, int64_t axis, int64_t batch_dims,
                            od_gather *out) {
  OD_TRY(od_shape_require_rank(params, 1, OD_DIMS_MAX_RANK, "params"));
  OD_TRY(od_axis_resolve(axis, params.rank, "axis", &axis));
  if (batch_dims < -indices.rank || batch_dims > indices.rank) {
    return od_errorf(OD_INVALID_ARGUMENT, "batch_dims is %" PRId64 ", but indices have shape %s",
                     batch_dims, od_shape_format(indices).text);
  }
  if (batch_dims < 0) batch_dims += indices.rank;
  if (batch_dims > axis) {
    return od_errorf(OD_INVALID_ARGUMENT, "batch_dims %" PRId64 " must not exceed axis %" PRId64,
                     batch_dims, axis);
  }
  OD_TRY(od_dims_from_shape(od_shape_of(batch_dims, params.dims), &out->output));
  OD_TRY(od_dims_merge(&out->output, od_shape_of(batch_dims, indices.dims),
                       "the batch axes of params and indices"));
  OD_TRY(od_shape_count(od_dims_shape(&out->output), &out->batches));
  OD_TRY(od_dims_append_range(&out->output, params, batch_dims, axis));
  OD_TRY(od_dims_append_range(&out->output, indices, batch_dims, indices.rank));
  OD_TRY(od_dims_append_range(&out->output, params, axis + 1, params.rank));
  out->limit = params.dims[axis];
  OD_TRY(count_axes(params, batch_dims, axis, &out->outer));
  OD_TRY(count_axes(indices, batch_dims, indices.rank, &out->picks));
  return count_axes(params, axis + 1, params.rank, &out->inner);
}

od_status od_gather_nd_resolve(od_shape params, od_shape indices, od_gather_nd *out) {
  OD_TRY(od_shape_require_rank(params, 1, OD_DIMS_MAX_RANK, "params"));
  OD_TRY(od_shape_require_rank(indices, 1, OD_DIMS_MAX_RANK, "indices"));
  out->output.rank = OD_UNKNOWN_RANK;
  out->picks = out->depth = out->inner = OD_UNKNOWN_DIM;
  if (params.rank < 0 || od_shape_dim(indices, indices.rank - 1) < 0) return OD_OK;
  out->depth = indices.dims[indices.rank - 1];
  if (out->depth > params.rank) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "each index has %" PRId64 " coordinates, but params have shape %s", out->depth,
                     od_shape_format(params).text);
  }
  OD_TRY(od_dims_from_shape(od_shape_of(indices.rank - 1, indices.dims), &out->output));
  OD_TRY(od_shape_count(od_dims_shape(&out->output), &out->picks));
  OD_TRY(od_dims_append_range(&out->output, params, out->depth, params.rank));
  int64_t available;
  OD_TRY(od_shape_count(params, &available));
  if (available == 0 && out->picks > 0) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot pick from the empty params of shape %s",
                     od_shape_format(params).text);
  }
  return count_axes(params, out->depth, params.rank, &out->inner);
}

od_status od_gather_nd_read_policy(od_node *node, bool *out_ignores_bad_indices) {
  const char *policy = od_node_string(node, "bad_indices_policy");
  *out_ignores_bad_indices = strcmp(policy, "IGNORE") == 0;
  if (*out_ignores_bad_indices || !*policy || strcmp(policy, "DEFAULT") == 0 ||
      strcmp(policy, "ERROR") == 0) {
    return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT,
                   "bad_indices_policy is '%s', but must be '', 'DEFAULT', 'ERROR' or 'IGNORE'",
                   policy);
}

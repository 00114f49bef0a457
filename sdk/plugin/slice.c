#include "opdock/sdk/slice.h"

#include <inttypes.h>

static void take(od_slice *slice, int64_t axis, int64_t first, int64_t step, int64_t size) {
  slice->first[axis] = first;
  slice->step[axis] = size > 1 ? step : 1;  // An unused step may be too large to multiply.
  slice->size[axis] = size;
}

od_status od_slice_resolve(od_shape input, const od_tensor *begin, const od_tensor *size,
                           od_slice *out) {
  OD_TRY(od_dims_unknown(input.rank, &out->output));
  for (int64_t axis = 0; axis < input.rank; axis++) {
    const int64_t dim = input.dims[axis], limit = dim < 0 ? INT64_MAX : dim;
    const int64_t first = begin ? od_tensor_int(begin, axis) : 0;
    int64_t count = size ? od_tensor_int(size, axis) : -1;
    if (first < 0 || first > limit || count < -1 || count > limit - first) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "begin %" PRId64 " and size %" PRId64 " do not fit axis %" PRId64 " of %s",
                       first, count, axis, od_shape_format(input).text);
    }
    if (count == -1 && begin && size && dim >= 0) count = dim - first;
    take(out, axis, first, 1, count);
    out->output.dims[axis] = count;
  }
  return OD_OK;
}

od_slice_masks od_slice_masks_read(od_node *node) {
  return (od_slice_masks){od_node_int(node, "begin_mask"), od_node_int(node, "end_mask"),
                          od_node_int(node, "ellipsis_mask"), od_node_int(node, "new_axis_mask"),
                          od_node_int(node, "shrink_axis_mask")};
}

enum { MASK_BITS = 64 };

static bool has_bit(int64_t mask, int64_t entry) { return (uint64_t)mask >> entry & 1; }

// A negative position counts from the end. One beyond either end stops just there.
static int64_t clamp_position(int64_t position, int64_t dim, int64_t step) {
  const int64_t lowest = step > 0 ? 0 : -1, highest = dim + lowest;
  if (position < 0) position += dim;
  return position < lowest ? lowest : (position > highest ? highest : position);
}

typedef struct slice_request {
  od_shape input;
  const od_tensor *begin, *end, *strides;
  od_slice_masks masks;
} slice_request;

static od_status take_range(const slice_request *request, int64_t entry, int64_t axis, int64_t step,
                            od_slice *out) {
  const int64_t dim = request->input.dims[axis];
  const bool from_edge = has_bit(request->masks.begin, entry);
  const bool to_edge = has_bit(request->masks.end, entry);
  if (dim < 0 || !request->strides || !(from_edge || request->begin) ||
      !(to_edge || request->end)) {
    take(out, axis, 0, 1, dim == 0 ? 0 : OD_UNKNOWN_DIM);
  } else {
    const int64_t start = step > 0 ? INT64_MIN : INT64_MAX, stop = step > 0 ? INT64_MAX : INT64_MIN;
    const int64_t first =
        clamp_position(from_edge ? start : od_tensor_int(request->begin, entry), dim, step);
    const int64_t span =
        clamp_position(to_edge ? stop : od_tensor_int(request->end, entry), dim, step) - first;
    take(out, axis, first, step, (span > 0) == (step > 0) ? span / step + (span % step != 0) : 0);
  }
  return od_dims_append(&out->output, out->size[axis]);
}

static od_status take_one(const slice_request *request, int64_t entry, int64_t axis, int64_t step,
                          od_slice *out) {
  if (step < 0) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "strides[%" PRId64 "] is negative, but the entry is a single index", entry);
  }
  const int64_t dim = request->input.dims[axis];
  int64_t first = 0;
  if (request->begin && dim >= 0) {
    OD_TRY(od_status_prefix(
        od_axis_resolve(od_tensor_int(request->begin, entry), dim, "the index", &first),
        "axis %" PRId64 " of %s", axis, od_shape_format(request->input).text));
  }
  take(out, axis, first, 1, 1);
  return OD_OK;
}

static od_status take_whole_axes(od_shape input, int64_t begin, int64_t end, od_slice *out) {
  for (int64_t axis = begin; axis < end; axis++) take(out, axis, 0, 1, input.dims[axis]);
  return od_dims_append_range(&out->output, input, begin, end);
}

od_status od_strided_slice_resolve(od_shape input, int64_t length, const od_tensor *begin,
                                   const od_tensor *end, const od_tensor *strides,
                                   od_slice_masks masks, od_slice *out) {
  OD_TRY(od_shape_require_rank(input, 0, OD_DIMS_MAX_RANK, "the input"));
  if (length > MASK_BITS) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the slice has %" PRId64 " entries, above the limit of %d", length, MASK_BITS);
  }
  if (__builtin_popcountll((uint64_t)masks.ellipsis) > 1) {
    return od_errorf(OD_INVALID_ARGUMENT, "ellipsis_mask has more than one ellipsis");
  }
  int64_t named_axes = 0;
  for (int64_t entry = 0; entry < length; entry++) {
    named_axes += !has_bit(masks.ellipsis | masks.new_axis, entry);
  }
  if (named_axes > input.rank) {
    return od_errorf(OD_INVALID_ARGUMENT, "the slice indexes %" PRId64 " axes of the shape %s",
                     named_axes, od_shape_format(input).text);
  }
  const slice_request request = {input, begin, end, strides, masks};
  int64_t axis = 0;
  out->output.rank = 0;
  for (int64_t entry = 0; entry < length; entry++) {
    const int64_t step = strides ? od_tensor_int(strides, entry) : 1;
    if (has_bit(masks.ellipsis, entry)) {
      OD_TRY(take_whole_axes(input, axis, axis + input.rank - named_axes, out));
      axis += input.rank - named_axes;
    } else if (has_bit(masks.new_axis, entry)) {
      OD_TRY(od_dims_append(&out->output, 1));
    } else if (step == 0) {
      return od_errorf(OD_INVALID_ARGUMENT, "strides[%" PRId64 "] must not be zero", entry);
    } else if (has_bit(masks.shrink_axis, entry)) {
      OD_TRY(take_one(&request, entry, axis++, step, out));
    } else {
      OD_TRY(take_range(&request, entry, axis++, step, out));
    }
  }
  return take_whole_axes(input, axis, input.rank, out);
}

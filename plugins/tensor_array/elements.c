#include "plugins/tensor_array/elements.h"

#include "opdock/sdk/state.h"

od_status create_from_output(void *shape_attr, od_node *node, void **out_kernel) {
  element_spec spec = {node->output_dtypes[0], {.rank = OD_UNKNOWN_RANK}};
  if (shape_attr) {
    OD_TRY(od_dims_from_shape(od_node_attr(node, shape_attr, OD_ATTR_SHAPE)->value.shape,
                              &spec.shape));
  }
  return od_kernel_from_state(&spec, sizeof spec, out_kernel);
}

od_status with_first_axis(int64_t size, od_shape rest, od_dims *out) {
  if (rest.rank < 0) return od_dims_unknown(OD_UNKNOWN_RANK, out);
  out->rank = 1;
  out->dims[0] = size;
  return od_dims_append_range(out, rest, 0, rest.rank);
}

od_status check_element_count(int64_t count) {
  if (count < 0) return od_errorf(OD_INVALID_ARGUMENT, "the size %" PRId64 " is negative", count);
  if (count <= MOST_ELEMENTS) return OD_OK;
  return od_errorf(OD_RESOURCE_EXHAUSTED, "%" PRId64 " elements are above the limit of %d", count,
                   MOST_ELEMENTS);
}

// A container that held a resource could come to hold itself, and would never be freed.
od_status check_element_dtype(od_dtype dtype) {
  if (dtype != OD_RESOURCE) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED, "resources cannot be elements");
}

od_status check_same_dtype(od_dtype held, od_dtype wanted) {
  if (held == wanted) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "the elements are %s, not %s", od_dtype_name(held),
                   od_dtype_name(wanted));
}

od_status require_rank(od_node *node, int64_t index, int64_t rank, const char *what) {
  return od_shape_require_rank(od_node_input_shape(node, index), rank, rank, what);
}

od_status scalar_outputs(void *user_data, od_node *node) {
  (void)user_data;
  for (int64_t i = 0; i < node->output_count; i++) {
    OD_TRY(od_node_set_output_shape(node, i, scalar_shape()));
  }
  return OD_OK;
}

od_status vector_length(od_node *node, int64_t index, const char *what, int64_t *out) {
  OD_TRY(require_rank(node, index, 1, what));
  *out = od_shape_dim(od_node_input_shape(node, index), 0);
  return OD_OK;
}

od_status require_row_per_index(od_node *node, int64_t value, int64_t indices) {
  const od_shape shape = od_node_input_shape(node, value);
  OD_TRY(od_shape_require_rank(shape, 1, OD_DIMS_MAX_RANK, "the value"));
  int64_t count;
  OD_TRY(vector_length(node, indices, "indices", &count));
  return od_dim_merge(&count, od_shape_dim(shape, 0), "the number of indices and of rows");
}

od_status set_joined_shape(od_node *node, int64_t first_axis, od_shape rest) {
  od_dims joined;
  OD_TRY(with_first_axis(first_axis, rest, &joined));
  return od_node_set_output_shape(node, 0, od_dims_shape(&joined));
}

static int64_t row_size(const od_tensor *whole) {
  return od_shape_product(od_tensor_shape(whole), 1, whole->rank);
}

od_status view_row(const od_host *host, const od_tensor *whole, int64_t row, od_tensor **out_view) {
  return host->tensor_view(whole, row * row_size(whole), without_first_axis(od_tensor_shape(whole)),
                           out_view);
}

od_status check_lengths(const od_tensor *whole, const od_tensor *lengths) {
  OD_TRY(check_element_count(lengths->count));
  int64_t total = 0;
  for (int64_t i = 0; i < lengths->count; i++) {
    const int64_t length = od_tensor_int(lengths, i);
    if (length < 0) {
      return od_errorf(OD_INVALID_ARGUMENT, "the length at index %" PRId64 " is negative", i);
    }
    if (__builtin_add_overflow(total, length, &total)) total = INT64_MAX;
  }
  if (total == whole->dims[0]) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "the lengths add up to %" PRId64 ", but the value has %" PRId64 " rows", total,
                   whole->dims[0]);
}

od_status view_rows(const od_host *host, const od_tensor *whole, int64_t first, int64_t count,
                    od_tensor **out_view) {
  od_dims shape;
  OD_TRY(with_first_axis(count, without_first_axis(od_tensor_shape(whole)), &shape));
  return host->tensor_view(whole, first * row_size(whole), od_dims_shape(&shape), out_view);
}

od_status reserve_pieces(od_compute *call, int64_t count, piece **out_pieces) {
  OD_TRY(check_element_count(count));
  return od_compute_scratch(call, (uint64_t)(count + 1) * sizeof(piece), (void **)out_pieces);
}

static od_status copy_pieces(od_compute *call, const piece *pieces, int64_t count,
                             od_tensor *joined) {
  enum { PIECES_PER_POLL = 4096 };
  const int64_t per_row = row_size(joined);
  int64_t first = 0;
  for (int64_t i = 0; i < count; first += pieces[i++].rows * per_row) {
    if (i % PIECES_PER_POLL == PIECES_PER_POLL - 1) OD_TRY(od_compute_check_cancelled(call));
    const od_tensor *source = pieces[i].tensor;
    if (source) OD_TRY(call->host->tensor_copy_elements(joined, first, source, 0, source->count));
  }
  return OD_OK;
}

od_status output_joined(od_compute *call, od_dtype dtype, od_shape row_shape, const piece *pieces,
                        int64_t count) {
  od_stream *place = dtype == OD_STRING ? NULL : call->stream;
  bool has_gaps = false;
  int64_t rows = 0;
  for (int64_t i = count - 1; i >= 0; i--) {
    OD_TRY(od_dim_add(rows, pieces[i].rows, &rows));
    has_gaps |= !pieces[i].tensor;
    if (pieces[i].tensor) place = pieces[i].tensor->stream;
  }
  od_dims shape;
  OD_TRY(with_first_axis(rows, row_shape, &shape));
  od_tensor *joined;
  OD_TRY(call->host->tensor_allocate(place, dtype, od_dims_shape(&shape), &joined));
  od_status status = has_gaps ? call->host->tensor_zero(joined) : OD_OK;
  if (!status) status = copy_pieces(call, pieces, count, joined);
  if (!status) status = od_compute_set_output(call, 0, joined);
  call->host->tensor_release(joined);
  return status;
}

od_status output_lengths(od_compute *call, const piece *pieces, int64_t count) {
  OD_TRY(od_compute_allocate_output(call, 1, od_shape_of(1, &count)));
  int64_t *lengths = call->outputs[1]->data;
  for (int64_t i = 0; i < count; i++) lengths[i] = pieces[i].rows;
  return OD_OK;
}

od_status output_zeros(od_compute *call, int64_t index, od_shape shape) {
  OD_TRY(od_compute_allocate_output(call, index, shape));
  return call->host->tensor_zero(call->outputs[index]);
}

od_status output_int32(od_compute *call, int64_t value) {
  OD_TRY(od_compute_allocate_output(call, 0, scalar_shape()));
  *(int32_t *)call->outputs[0]->data = (int32_t)value;
  return OD_OK;
}

#include "opdock/sdk/matmul.h"

#include "opdock/sdk/broadcast.h"

od_matmul_attrs od_matmul_read_attrs(od_node *node) {
  const bool is_batched = strcmp(node->op, "MatMul") != 0;
  return (od_matmul_attrs){od_node_bool(node, is_batched ? "adj_x" : "transpose_a"),
                           od_node_bool(node, is_batched ? "adj_y" : "transpose_b")};
}

static int64_t row_count(od_shape shape, bool is_transposed) {
  return od_shape_dim(shape, shape.rank - (is_transposed ? 1 : 2));
}

static int64_t column_count(od_shape shape, bool is_transposed) {
  return row_count(shape, !is_transposed);
}

static od_shape batch_shape(od_shape shape) {
  return shape.rank < 0 ? shape : od_shape_of(shape.rank - 2, shape.dims);
}

od_status od_matmul_shape(od_matmul_attrs attrs, od_shape a, od_shape b, od_dims *out) {
  OD_TRY(od_shape_require_rank(a, 2, OD_DIMS_MAX_RANK, "the first operand"));
  OD_TRY(od_shape_require_rank(b, 2, OD_DIMS_MAX_RANK, "the second operand"));
  int64_t depth = column_count(a, attrs.transpose_a);
  od_status mismatch = od_dim_merge(&depth, row_count(b, attrs.transpose_b), "the inner sizes");
  if (mismatch) {
    return od_status_prefix(mismatch, "cannot multiply %s by %s", od_shape_format(a).text,
                            od_shape_format(b).text);
  }
  OD_TRY(od_dims_from_shape(batch_shape(a), out));
  OD_TRY(od_broadcast_shapes(out, batch_shape(b), "the batch shapes"));
  if (out->rank < 0) return OD_OK;
  OD_TRY(od_dims_append(out, row_count(a, attrs.transpose_a)));
  return od_dims_append(out, column_count(b, attrs.transpose_b));
}

void od_matmul_plan(od_matmul_attrs attrs, od_shape a, od_shape b, od_shape product,
                    od_matmul *out) {
  out->rows = row_count(a, attrs.transpose_a);
  out->columns = column_count(b, attrs.transpose_b);
  out->depth = column_count(a, attrs.transpose_a);
  const od_shape batches[] = {batch_shape(a), batch_shape(b)};
  od_broadcast_plan(batches, 2, batch_shape(product), &out->batch);
  for (int64_t axis = 0; axis < out->batch.rank; axis++) {
    out->batch.strides[axis][0] *= out->rows * out->depth;
    out->batch.strides[axis][1] *= out->depth * out->columns;
  }
}

od_status od_matmul_plan_call(od_matmul_attrs attrs, const od_compute *call, od_matmul *out) {
  const od_shape a = od_tensor_shape(call->inputs[0]), b = od_tensor_shape(call->inputs[1]);
  od_dims product;
  OD_TRY(od_matmul_shape(attrs, a, b, &product));
  od_matmul_plan(attrs, a, b, od_dims_shape(&product), out);
  return OD_OK;
}

// Ops that combine the elements along some axes.
#include "opdock/sdk/reduction.h"

// The rank can be known without the axes' values, because none may be repeated.
static int64_t rank_without_axes(od_node *node, int64_t input_rank, bool keep_dims) {
  if (keep_dims) return input_rank;
  const od_shape axes = od_node_input_shape(node, 1);
  const int64_t count = axes.rank == 0 ? 1 : (axes.rank == 1 ? axes.dims[0] : OD_UNKNOWN_DIM);
  return count < 0 || count > input_rank ? OD_UNKNOWN_RANK : input_rank - count;
}

static od_status reduction_shape(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape input = od_node_input_shape(node, 0);
  if (input.rank < 0) return OD_OK;
  const bool keep_dims = od_node_bool(node, "keep_dims");
  const od_tensor *indices = od_node_input_value(node, 1);
  od_dims result;
  if (indices) {
    od_axis_set axes;
    OD_TRY(od_reduction_axes(indices, input.rank, &axes));
    OD_TRY(od_reduction_shape(input, axes, keep_dims, &result));
  } else {
    OD_TRY(od_dims_unknown(rank_without_axes(node, input.rank, keep_dims), &result));
  }
  return od_node_set_output_shape(node, 0, od_dims_shape(&result));
}

#define REDUCTION_OP(name, signature, text) \
  OD_OP(name, signature, .shape = reduction_shape, .doc = text)
#define OPTIONS "keep_dims: bool = false, Tidx: index = int32"
#define ARITHMETIC(types) \
  "(input: T, reduction_indices: Tidx; T: " types ", " OPTIONS ") -> (output: T)"
#define LOGIC "(input: bool, reduction_indices: Tidx; " OPTIONS ") -> (output: bool)"

REDUCTION_OP("All", LOGIC, "Whether every element along the axes is true.");
REDUCTION_OP("Any", LOGIC, "Whether some element along the axes is true.");
REDUCTION_OP("Max", ARITHMETIC("real"), "The largest element along the axes; NaN if any is.");
REDUCTION_OP("Mean", ARITHMETIC("numeric"), "The average along the axes; integers round to zero.");
REDUCTION_OP("Min", ARITHMETIC("real"), "The smallest element along the axes; NaN if any is.");
REDUCTION_OP("Prod", ARITHMETIC("numeric"), "The product of the elements along the axes.");
REDUCTION_OP("Sum", ARITHMETIC("numeric"), "The sum of the elements along the axes.");

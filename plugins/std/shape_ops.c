// Ops that report their input's shape, in host memory.
#include <inttypes.h>

#include "opdock/sdk/elements.h"
#include "plugins/std/arguments.h"

enum { QUERY_FLAGS = OD_KERNEL_CONCURRENT | OD_KERNEL_STRIDED_INPUTS };

static od_status report_size(od_compute *call, int64_t index, int64_t size) {
  od_tensor *output = call->outputs[0];
  if (size > od_dtype_highest(output->dtype)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the size %" PRId64 " does not fit in %s", size,
                     od_dtype_name(output->dtype));
  }
  od_tensor_set_int(output, index, size);
  return OD_OK;
}

static od_status one_entry_per_axis(void *user_data, od_node *node) {
  (void)user_data;
  const int64_t rank = od_node_input_shape(node, 0).rank;
  const int64_t length = rank < 0 ? OD_UNKNOWN_DIM : rank;
  return od_node_set_output_shape(node, 0, od_shape_of(1, &length));
}

static od_status report_dims(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t axis = 0; axis < call->inputs[0]->rank; axis++) {
    OD_TRY(report_size(call, axis, call->inputs[0]->dims[axis]));
  }
  return OD_OK;
}

OD_OP("Shape", "(input: T; T: type, out_type: index = int32) -> (output: out_type)",
      .shape = one_entry_per_axis, .flags = OD_OP_READS_SHAPES_ONLY,
      .doc = "The size of each axis.");
OD_KERNEL("Shape", OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .compute = report_dims,
          .flags = QUERY_FLAGS, .host_memory = "output");

static od_status one_number(void *user_data, od_node *node) {
  (void)user_data;
  return od_node_set_output_shape(node, 0, od_shape_of(0, NULL));
}

static od_status report_count(void *kernel, od_compute *call) {
  (void)kernel;
  return report_size(call, 0, call->inputs[0]->count);
}

OD_OP("Size", "(input: T; T: type, out_type: index = int32) -> (output: out_type)",
      .shape = one_number, .flags = OD_OP_READS_SHAPES_ONLY, .doc = "The number of elements.");
OD_KERNEL("Size", OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .compute = report_count,
          .flags = QUERY_FLAGS, .host_memory = "output");

static od_status report_rank(void *kernel, od_compute *call) {
  (void)kernel;
  return report_size(call, 0, call->inputs[0]->rank);
}

OD_OP("Rank", "(input: T; T: type) -> (output: int32)", .shape = one_number,
      .flags = OD_OP_READS_SHAPES_ONLY, .doc = "The number of axes.");
OD_KERNEL("Rank", OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .compute = report_rank,
          .flags = QUERY_FLAGS, .host_memory = "output");

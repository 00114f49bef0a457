// Ops that report their input's shape, in host memory.
#include "plugins/std/arguments.h"

enum { QUERY_FLAGS = OD_KERNEL_CONCURRENT | OD_KERNEL_STRIDED_INPUTS };

static od_status one_entry_per_axis(void *user_data, od_node *node) {
  (void)user_data;
  const int64_t rank = od_node_input_shape(node, 0).rank;
  const int64_t length = rank < 0 ? OD_UNKNOWN_DIM : rank;
  return od_node_set_output_shape(node, 0, od_shape_of(1, &length));
}

static od_status report_dims(void *kernel, od_compute *call) {
  (void)kernel;
  return write_dims(call->inputs[0], call->outputs[0]);
}

OD_OP("Shape", "(input: T; T: type, out_type: index = int32) -> (output: out_type)",
      .shape = one_entry_per_axis, .flags = OD_OP_READS_SHAPES_ONLY,
      .doc = "The size of each axis.");
OD_KERNEL("Shape", OD_DEVICE_ANY, "T: all", OD_PRIORITY_PORTABLE, .compute = report_dims,
          .flags = QUERY_FLAGS, .host_memory = "output");

static od_status report_count(void *kernel, od_compute *call) {
  (void)kernel;
  return write_size(call->outputs[0], 0, call->inputs[0]->count);
}

OD_OP("Size", "(input: T; T: type, out_type: index = int32) -> (output: out_type)",
      .shape = scalar_output, .flags = OD_OP_READS_SHAPES_ONLY, .doc = "The number of elements.");
OD_KERNEL("Size", OD_DEVICE_ANY, "T: all", OD_PRIORITY_PORTABLE, .compute = report_count,
          .flags = QUERY_FLAGS, .host_memory = "output");

static od_status report_rank(void *kernel, od_compute *call) {
  (void)kernel;
  return write_size(call->outputs[0], 0, call->inputs[0]->rank);
}

OD_OP("Rank", "(input: T; T: type) -> (output: int32)", .shape = scalar_output,
      .flags = OD_OP_READS_SHAPES_ONLY, .doc = "The number of axes.");
OD_KERNEL("Rank", OD_DEVICE_ANY, "T: all", OD_PRIORITY_PORTABLE, .compute = report_rank,
          .flags = QUERY_FLAGS, .host_memory = "output");

// Helpers for the ops that make or read TensorFlow's Summary messages.
#ifndef PLUGINS_SUMMARY_MESSAGES_H_
#define PLUGINS_SUMMARY_MESSAGES_H_

#include "opdock/sdk/dims.h"
#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire_writer.h"

// The kernels serve any device: they name every argument in `host_memory`.
#define HOST_KERNEL(op, ...) \
  OD_KERNEL(op, OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .flags = OD_KERNEL_CONCURRENT, __VA_ARGS__)

static inline od_string string_input(const od_compute *call, int64_t index) {
  return *(const od_string *)call->inputs[index]->data;
}

static inline od_status require_scalar(od_node *node, int64_t index, const char *what) {
  return od_shape_require_rank(od_node_input_shape(node, index), 0, 0, what);
}

// How much of a string an error shows, for "%.*s".
static inline int shown_size(od_string text) { return text.size < 200 ? (int)text.size : 200; }

// Checks that a Summary and each of its values are whole.
static inline od_status check_summary(od_string summary) {
  OD_TRY(od_wire_check(summary, "the summary"));
  for (od_wire_reader value = od_wire_open(summary);
       od_wire_next_of(&value, OD_PB_SUMMARY_VALUE);) {
    OD_TRY(od_wire_check(value.bytes, "a value of the summary"));
  }
  return OD_OK;
}

#endif  // PLUGINS_SUMMARY_MESSAGES_H_

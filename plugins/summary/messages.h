// The fields of TensorFlow's Summary, and what the ops that make or read one share.
#ifndef PLUGINS_SUMMARY_MESSAGES_H_
#define PLUGINS_SUMMARY_MESSAGES_H_

#include "opdock/sdk/dims.h"
#include "opdock/sdk/wire_writer.h"

enum { SUMMARY_VALUE = 1 };
enum {
  VALUE_TAG = 1,
  VALUE_SIMPLE = 2,
  VALUE_HISTOGRAM = 5,
  VALUE_NODE_NAME = 7,
  VALUE_TENSOR = 8,
  VALUE_METADATA = 9
};
enum { METADATA_PLUGIN = 1, METADATA_DISPLAY_NAME = 2, METADATA_DESCRIPTION = 3, PLUGIN_NAME = 1 };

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
  for (od_wire_reader value = od_wire_open(summary); od_wire_next_of(&value, SUMMARY_VALUE);) {
    OD_TRY(od_wire_check(value.bytes, "a value of the summary"));
  }
  return OD_OK;
}

#endif  // PLUGINS_SUMMARY_MESSAGES_H_

// Finds a model's inputs and outputs from its graph alone.
#ifndef SDK_CLI_MODEL_IO_H_
#define SDK_CLI_MODEL_IO_H_

#include "opdock/model.h"

typedef struct tensor_list {
  int64_t count;
  od_output *items;  // The holder frees it, even after a failure.
} tensor_list;

static inline bool is_op(const od_operation *operation, const char *op) {
  return strcmp(od_operation_op(operation), op) == 0;
}

bool has_default_value(const od_operation *input);

// The placeholders, in the graph's order.
od_status find_inputs(od_graph *graph, bool with_defaults, tensor_list *out);

// The first output of each operation that computes a value and that no other operation depends on.
od_status find_likely_outputs(od_graph *graph, tensor_list *out);

// The signature's inputs, or its outputs, that are dense tensors.
od_status list_signature_tensors(const od_signature *signature, bool is_input, tensor_list *out);

typedef struct spec_text {
  char text[sizeof(od_shape_text) + 16];
} spec_text;

// "float32 [?,28,28]", or "?" if that cannot be inferred.
spec_text describe_tensor(od_graph *graph, od_output tensor);

#endif  // SDK_CLI_MODEL_IO_H_

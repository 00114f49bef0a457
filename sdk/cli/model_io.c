#include "sdk/cli/model_io.h"

bool has_default_value(const od_operation *input) { return is_op(input, "PlaceholderWithDefault"); }

static od_status reserve(const od_graph *graph, tensor_list *out) {
  out->count = 0;
  out->items = calloc((size_t)od_graph_operation_count(graph) + 1, sizeof *out->items);
  return out->items ? OD_OK : od_out_of_memory();
}

od_status find_inputs(od_graph *graph, bool with_defaults, tensor_list *out) {
  OD_TRY(reserve(graph, out));
  for (int64_t i = 0; i < od_graph_operation_count(graph); i++) {
    od_operation *operation = od_graph_operation(graph, i);
    if (is_op(operation, "Placeholder") || (with_defaults && has_default_value(operation))) {
      out->items[out->count++] = (od_output){operation, 0};
    }
  }
  return OD_OK;
}

// Returns a flag for each operation that says whether anything reads it, or null if memory runs
// out. It follows inputs rather than outputs, because an undefined op has an unknown number of
// outputs.
static bool *mark_read(const od_graph *graph) {
  bool *is_read = calloc((size_t)od_graph_operation_count(graph) + 1, sizeof *is_read);
  for (int64_t i = 0; is_read && i < od_graph_operation_count(graph); i++) {
    od_input input = {od_graph_operation(graph, i), 0};
    for (; input.index < od_operation_input_count(input.operation); input.index++) {
      const od_operation *producer = od_input_producer(input).operation;
      if (producer) is_read[od_operation_index(producer)] = true;
    }
  }
  return is_read;
}

static bool may_have_outputs(od_graph *graph, od_operation *operation) {
  int64_t count = 0;
  od_status unknown = od_graph_output_count(graph, operation, &count);
  const bool may = unknown || count > 0;
  od_status_free(unknown);
  return may;
}

od_status find_likely_outputs(od_graph *graph, tensor_list *out) {
  OD_TRY(reserve(graph, out));
  bool *is_read = mark_read(graph);
  if (!is_read) return od_out_of_memory();
  for (int64_t i = 0; i < od_graph_operation_count(graph); i++) {
    od_operation *operation = od_graph_operation(graph, i);
    if (od_operation_input_count(operation) > 0 && !has_default_value(operation) &&
        od_operation_control_output_count(operation) == 0 && !is_read[i] &&
        may_have_outputs(graph, operation)) {
      out->items[out->count++] = (od_output){operation, 0};
    }
  }
  free(is_read);
  return OD_OK;
}

od_status list_signature_tensors(const od_signature *signature, bool is_input, tensor_list *out) {
  const int64_t count = is_input ? signature->input_count : signature->output_count;
  *out = (tensor_list){0, calloc((size_t)count + 1, sizeof *out->items)};
  if (!out->items) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    const od_output tensor = (is_input ? signature->inputs : signature->outputs)[i]->tensor;
    if (tensor.operation) out->items[out->count++] = tensor;
  }
  return OD_OK;
}

spec_text describe_tensor(od_graph *graph, od_output tensor) {
  spec_text out = {"?"};
  od_tensor_spec spec;
  od_status unknown = od_graph_infer(graph, tensor, &spec);
  if (!unknown) {
    snprintf(out.text, sizeof out.text, "%s %s", od_dtype_name(spec.dtype),
             od_shape_format(spec.shape).text);
  }
  od_status_free(unknown);
  return out;
}

// Finding operations, and following their edges.
#include "sdk/libtensorflow/graph.h"

TF_API TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name) {
  if (!acquire(&graph->lock, NULL)) return NULL;
  TF_Operation *found = operation_of(graph, od_graph_find(graph->core, name));
  od_lock_release(&graph->lock);
  return found;
}

TF_API TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position) {
  if (!acquire(&graph->lock, NULL)) return NULL;
  TF_Operation *next =
      *position < (size_t)graph->operation_count ? graph->operations[(*position)++] : NULL;
  od_lock_release(&graph->lock);
  return next;
}

TF_API const char *TF_OperationName(TF_Operation *oper) { return od_operation_name(oper->core); }

TF_API const char *TF_OperationOpType(TF_Operation *oper) { return od_operation_op(oper->core); }

TF_API const char *TF_OperationDevice(TF_Operation *oper) { return oper->device; }

TF_API int TF_OperationNumOutputs(TF_Operation *oper) { return (int)oper->output_count; }

TF_API int TF_OperationNumInputs(TF_Operation *oper) {
  return (int)od_operation_input_count(oper->core);
}

TF_API od_dtype TF_OperationOutputType(TF_Output output) {
  const bool exists = output.oper && output.index >= 0 && output.index < output.oper->output_count;
  return exists ? output.oper->outputs[output.index].dtype : OD_DTYPE_UNKNOWN;
}

TF_API TF_Output TF_OperationInput(TF_Input input) {
  TF_Graph *graph = input.oper->graph;
  if (!acquire(&graph->lock, NULL)) return (TF_Output){NULL, -1};
  const od_output source = od_input_producer((od_input){input.oper->core, input.index});
  TF_Operation *producer = operation_of(graph, source.operation);
  od_lock_release(&graph->lock);
  return (TF_Output){producer, producer ? (int)source.index : -1};
}

TF_API od_dtype TF_OperationInputType(TF_Input input) {
  return TF_OperationOutputType(TF_OperationInput(input));
}

TF_API void TF_OperationAllInputs(TF_Operation *oper, TF_Output *inputs, int room) {
  for (int i = 0; i < room && i < TF_OperationNumInputs(oper); i++) {
    inputs[i] = TF_OperationInput((TF_Input){oper, i});
  }
}

static int list_length(const TF_Operation *oper, side which, const char *name, TF_Status *status) {
  int first, length;
  return report(status, arg_range(oper->schema, which, name, oper->attrs, oper->attr_count, &first,
                                  &length))
             ? length
             : -1;
}

TF_API int TF_OperationInputListLength(TF_Operation *oper, const char *name, TF_Status *status) {
  return list_length(oper, INPUTS, name, status);
}

TF_API int TF_OperationOutputListLength(TF_Operation *oper, const char *name, TF_Status *status) {
  return list_length(oper, OUTPUTS, name, status);
}

// The core writes od_inputs into the caller's array, whose items have the same size, and each is
// then converted in place.
TF_API int TF_OperationOutputConsumers(TF_Output output, TF_Input *consumers, int room) {
  _Static_assert(sizeof(TF_Input) == sizeof(od_input), "they share an array");
  TF_Graph *graph = output.oper->graph;
  if (!acquire(&graph->lock, NULL)) return 0;
  const int64_t total = od_output_consumers(core_output(output), (od_input *)consumers, room);
  for (int i = 0; i < room && i < total; i++) {
    od_input consumer;
    memcpy(&consumer, &consumers[i], sizeof consumer);
    consumers[i] = (TF_Input){operation_of(graph, consumer.operation), (int)consumer.index};
  }
  od_lock_release(&graph->lock);
  return (int)total;
}

TF_API int TF_OperationOutputNumConsumers(TF_Output output) {
  return TF_OperationOutputConsumers(output, NULL, 0);
}

// Returns the total, and stores as many as there is room for.
static int control_neighbours(const TF_Operation *oper, side which, TF_Operation **found,
                              int room) {
  if (!acquire(&oper->graph->lock, NULL)) return 0;
  const int64_t total = which == INPUTS ? od_operation_control_input_count(oper->core)
                                        : od_operation_control_output_count(oper->core);
  for (int i = 0; i < room && i < total; i++) {
    found[i] =
        operation_of(oper->graph, which == INPUTS ? od_operation_control_input(oper->core, i)
                                                  : od_operation_control_output(oper->core, i));
  }
  od_lock_release(&oper->graph->lock);
  return (int)total;
}

TF_API int TF_OperationNumControlInputs(TF_Operation *oper) {
  return control_neighbours(oper, INPUTS, NULL, 0);
}

TF_API int TF_OperationGetControlInputs(TF_Operation *oper, TF_Operation **inputs, int room) {
  return control_neighbours(oper, INPUTS, inputs, room);
}

TF_API int TF_OperationNumControlOutputs(TF_Operation *oper) {
  return control_neighbours(oper, OUTPUTS, NULL, 0);
}

TF_API int TF_OperationGetControlOutputs(TF_Operation *oper, TF_Operation **outputs, int room) {
  return control_neighbours(oper, OUTPUTS, outputs, room);
}

// `opdock show`: what a model takes, gives and needs.
#include <inttypes.h>

#include "sdk/cli/dot.h"
#include "sdk/cli/table.h"
#include "sdk/cli/text.h"
#include "sdk/cli/workload.h"

static od_status print_tensors(od_graph *graph, const char *title, const tensor_list *tensors) {
  printf("%s:%s\n", title, tensors->count ? "" : " none");
  text_table table = {.alignment = "lll", .indent = "  "};
  for (int64_t i = 0; i < tensors->count; i++) {
    const od_operation *operation = tensors->items[i].operation;
    table_cell(&table, "%s", od_operation_name(operation));
    table_cell(&table, "%s", describe_tensor(graph, tensors->items[i]).text);
    table_cell(&table, "%s", has_default_value(operation) ? "(optional)" : "");
  }
  return table_finish(&table, stdout);
}

static od_status print_ends(od_graph *graph) {
  tensor_list inputs = {0}, outputs = {0};
  od_status status = find_inputs(graph, true, &inputs);
  if (!status) status = find_likely_outputs(graph, &outputs);
  if (!status) status = print_tensors(graph, "Inputs", &inputs);
  if (!status) status = print_tensors(graph, "\nLikely outputs", &outputs);
  free(outputs.items);
  free(inputs.items);
  return status;
}

static od_status print_tally(const char **names, size_t count) {
  text_table table = {.alignment = "rl", .indent = "  "};
  table_tally(&table, names, count);
  return table_finish(&table, stdout);
}

// Keeps those of the sorted `ops` that have no definition, and returns their number.
static size_t keep_missing(od_context *context, const char **ops, size_t count) {
  size_t kept = 0;
  const char *previous = NULL;
  bool missing = false;
  for (size_t i = 0; i < count; i++) {
    if (!previous || strcmp(previous, ops[i]) != 0) {
      const od_schema *schema;
      od_status status = od_context_find_op(context, ops[i], &schema);
      missing = status != OD_OK;
      od_status_free(status);
    }
    previous = ops[i];
    if (missing) ops[kept++] = previous;
  }
  return kept;
}

static od_status print_ops(od_context *context, const od_graph *graph) {
  const size_t count = (size_t)od_graph_operation_count(graph);
  const char **ops = calloc(count + 1, sizeof *ops);
  if (!ops) return od_out_of_memory();
  for (size_t i = 0; i < count; i++)
    ops[i] = od_operation_op(od_graph_operation(graph, (int64_t)i));
  printf("\nOperations: %zu\n", count);
  od_status status = print_tally(ops, count);
  if (!status) {
    const size_t missing = keep_missing(context, ops, count);
    puts(missing ? "\nOps that no plugin provides:" : "\nEvery op is provided.");
    status = print_tally(ops, missing);
  }
  free(ops);
  return status;
}

static od_status print_placement(const workload *work) {
  const size_t count = (size_t)od_session_step_count(work->session);
  const char **devices = calloc(count + 1, sizeof *devices);
  if (!devices) return od_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    devices[i] = od_session_step(work->session, (int64_t)i)->kernel->device;
  }
  printf("\nOperations in each run: %zu\n", count);
  od_status status = print_tally(devices, count);
  free(devices);
  return status ? status : workload_print_fallbacks(work, stdout);
}

static od_status show(od_context *context, const cli_options *options, workload *work) {
  OD_TRY(workload_load(context, options, work));
  if (!options->dot) {
    OD_TRY(print_ends(work->graph));
    OD_TRY(print_ops(context, work->graph));
    if (!options->device && !options->inputs.count && !options->outputs.count) return OD_OK;
  }
  OD_TRY(workload_plan(context, options, true, work));
  if (!options->dot) return print_placement(work);
  print_placement_dot(work);
  return OD_OK;
}

od_status command_show(od_context *context, const cli_options *options) {
  workload work = {0};
  od_status status = show(context, options, &work);
  workload_close(&work);
  return status;
}

// `opdock show`: what a model takes, gives and needs.
#include <inttypes.h>

#include "sdk/cli/commands.h"
#include "sdk/cli/dot.h"
#include "sdk/cli/kernel_search.h"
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

typedef struct op_names {
  const char **items;
  size_t count;
} op_names;

// Until the array is allocated, this only counts the names.
static od_status add_op_name(void *names, od_operation *operation) {
  op_names *ops = names;
  if (ops->items) ops->items[ops->count] = od_operation_op(operation);
  ops->count++;
  return OD_OK;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Sorted. The caller frees the items, even after a failure.
static od_status list_needed_ops(const od_model *model, const od_signature *signature,
                                 op_names *out) {
  OD_TRY(od_model_visit_needed(model, signature, add_op_name, out));
  *out = (op_names){calloc(out->count + 1, sizeof *out->items), 0};
  if (!out->items) return od_out_of_memory();
  OD_TRY(od_model_visit_needed(model, signature, add_op_name, out));
  qsort(out->items, out->count, sizeof *out->items, compare_names);
  return OD_OK;
}

typedef struct kernel_gaps {
  const workload *work;
  char **cases;  // One for each operation that no kernel fits.
  size_t count;
} kernel_gaps;

static od_status add_kernel_gap(void *found, od_operation *operation) {
  kernel_gaps *gaps = found;
  OD_TRY(find_missing_kernel(gaps->work->graph, operation, gaps->work->stream,
                             &gaps->cases[gaps->count]));
  if (gaps->cases[gaps->count]) gaps->count++;
  return OD_OK;
}

// Sorted. The caller frees them, even after a failure.
static od_status list_kernel_gaps(const od_signature *signature, size_t operation_count,
                                  kernel_gaps *gaps) {
  gaps->cases = calloc(operation_count + 1, sizeof *gaps->cases);
  if (!gaps->cases) return od_out_of_memory();
  OD_TRY(od_model_visit_needed(gaps->work->model, signature, add_kernel_gap, gaps));
  qsort(gaps->cases, gaps->count, sizeof *gaps->cases, compare_names);
  return OD_OK;
}

static void free_kernel_gaps(kernel_gaps *gaps) {
  for (size_t i = 0; gaps->cases && i <= gaps->count; i++) free(gaps->cases[i]);
  free(gaps->cases);
}

static od_status print_what_is_missing(od_context *context, op_names *ops,
                                       const kernel_gaps *gaps) {
  const size_t missing = keep_missing(context, ops->items, ops->count);
  if (!missing && !gaps->count) puts("\nEvery op is provided.");
  if (missing) puts("\nOps that no plugin provides:");
  OD_TRY(print_tally(ops->items, missing));
  if (gaps->count) puts("\nOps that no kernel fits (`opdock explain` says why):");
  return print_tally((const char **)gaps->cases, gaps->count);
}

static od_status print_ops(od_context *context, const workload *work) {
  const od_model *model = work->model;
  kernel_gaps gaps = {.work = work};
  const od_signature *signature = od_model_chosen_signature(model);
  op_names ops = {0};
  od_status status = list_needed_ops(model, signature, &ops);
  if (!status) {
    fputs(signature ? "\nOperations of " : "\nOperations", stdout);
    if (signature) print_text(stdout, TEXT_LINE, signature->key);
    printf(": %zu\n", ops.count);
    status = print_tally(ops.items, ops.count);
  }
  if (!status) status = list_kernel_gaps(signature, ops.count, &gaps);
  if (!status) status = print_what_is_missing(context, &ops, &gaps);
  free_kernel_gaps(&gaps);
  free(ops.items);
  return status;
}

static void add_tensor_rows(text_table *table, const char *role,
                            const od_signature_tensor *const *tensors, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    table_cell(table, "%s", role);
    table_cell(table, "%s", tensors[i]->key);
    table_cell(table, "%s %s",
               tensors[i]->tensor.operation ? od_dtype_name(tensors[i]->dtype) : "composite",
               od_shape_format(tensors[i]->shape).text);
  }
}

static void add_need_rows(text_table *table, const char *const *sorted, size_t count,
                          const char *remark) {
  for (size_t i = 0; i < count; i++) {
    if (i && strcmp(sorted[i - 1], sorted[i]) == 0) continue;
    table_cell(table, "needs");
    table_cell(table, "%s", sorted[i]);
    table_cell(table, "%s", remark);
  }
}

static od_status print_signature(od_context *context, const workload *work,
                                 const od_signature *signature) {
  fputs("Signature ", stdout);
  print_text(stdout, TEXT_LINE, signature->key);
  puts(":");
  op_names ops = {0};
  kernel_gaps gaps = {.work = work};
  od_status status = list_needed_ops(work->model, signature, &ops);
  if (!status) status = list_kernel_gaps(signature, ops.count, &gaps);
  if (!status) {
    text_table table = {.alignment = "lll", .indent = "  "};
    add_tensor_rows(&table, "input", signature->inputs, signature->input_count);
    add_tensor_rows(&table, "output", signature->outputs, signature->output_count);
    const size_t missing = keep_missing(context, ops.items, ops.count);
    add_need_rows(&table, ops.items, missing, "which no plugin provides");
    add_need_rows(&table, (const char *const *)gaps.cases, gaps.count, "which no kernel fits");
    status = table_finish(&table, stdout);
  }
  free_kernel_gaps(&gaps);
  free(ops.items);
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
  const bool plans =
      options->dot || options->device || options->inputs.count || options->outputs.count;
  OD_TRY(workload_load(context, options, !plans, work));
  if (!options->dot) {
    OD_TRY(od_context_stream(context, chosen_device(options), &work->stream));
    const int64_t signature_count = od_model_signature_count(work->model);
    for (int64_t i = 0; i < signature_count; i++) {
      if (i) putchar('\n');
      OD_TRY(print_signature(context, work, od_model_signature(work->model, i)));
    }
    if (!signature_count) OD_TRY(print_ends(work->graph));
    OD_TRY(print_ops(context, work));
    if (!plans) return OD_OK;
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

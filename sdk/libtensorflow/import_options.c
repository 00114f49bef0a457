// The API of importing: its options, its results and its entry points.
#include "opdock/model.h"
#include "sdk/libtensorflow/buffer.h"
#include "sdk/libtensorflow/import.h"

TF_API TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void) {
  return calloc(1, sizeof(TF_ImportGraphDefOptions));
}

TF_API void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options) {
  if (!options) return;
  free(options->mappings.items);
  free(options->control_inputs.items);
  free(options->returned_outputs.items);
  free(options->returned_operations.items);
  od_status_free(options->error);
  arena_free(&options->memory);
  free(options);
}

static void copy_text(TF_ImportGraphDefOptions *options, const char *text, const char **out_copy) {
  keep_first_error(&options->error, arena_name(&options->memory, text_bytes(text), out_copy));
}

static void add_reference(TF_ImportGraphDefOptions *options, reference_list *list, const char *name,
                          int index, TF_Output target) {
  import_reference added = {"", index, target};
  copy_text(options, name, &added.name);
  od_status status = grow_array(&list->items, list->count, sizeof added);
  if (!status) list->items[list->count++] = added;
  keep_first_error(&options->error, status);
}

TF_API void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options,
                                              const char *prefix) {
  copy_text(options, prefix, &options->prefix);
}

TF_API void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *options,
                                                     const char *device) {
  copy_text(options, device, &options->default_device);
}

TF_API void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *options,
                                                     unsigned char enable) {
  options->uniquifies_names = enable;
}

TF_API void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *options,
                                                      unsigned char enable) {
  options->uniquifies_prefix = enable;
}

TF_API void TF_ImportGraphDefOptionsSetValidateColocationConstraints(
    TF_ImportGraphDefOptions *options, unsigned char enable) {
  options->ignores_colocations = !enable;
}

TF_API void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *options,
                                                    const char *name, int index, TF_Output target) {
  for (int i = 0; i < options->mappings.count; i++) {
    import_reference *earlier = &options->mappings.items[i];
    if (earlier->index != index || strcmp(earlier->name, name) != 0) continue;
    earlier->target = target;
    return;
  }
  add_reference(options, &options->mappings, name, index, target);
}

TF_API void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *options,
                                                           const char *name, TF_Operation *target) {
  TF_ImportGraphDefOptionsAddInputMapping(options, name, CONTROL_INDEX,
                                          (TF_Output){target, CONTROL_INDEX});
}

TF_API void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *options,
                                                         TF_Operation *oper) {
  add_reference(options, &options->control_inputs, "", CONTROL_INDEX,
                (TF_Output){oper, CONTROL_INDEX});
}

TF_API void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *options,
                                                    const char *name, int index) {
  add_reference(options, &options->returned_outputs, name, index, (TF_Output){0});
}

TF_API void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *options,
                                                       const char *name) {
  add_reference(options, &options->returned_operations, name, CONTROL_INDEX, (TF_Output){0});
}

TF_API int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *options) {
  return options->returned_outputs.count;
}

TF_API int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *options) {
  return options->returned_operations.count;
}

TF_API void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *count,
                                                  TF_Output **outputs) {
  *count = results->output_count;
  *outputs = results->outputs;
}

TF_API void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *count,
                                                     TF_Operation ***operations) {
  *count = results->operation_count;
  *operations = results->operations;
}

TF_API void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results,
                                                               int *count, const char ***names,
                                                               int **indexes) {
  *count = results->missing_count;
  *names = results->missing_names;
  *indexes = results->missing_indexes;
}

TF_API void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results) {
  if (results) arena_free(&results->memory);
  free(results);
}

static od_status import_bytes(TF_Graph *graph, od_string bytes,
                              const TF_ImportGraphDefOptions *options,
                              TF_ImportGraphDefResults *results) {
  if (!results) return od_out_of_memory();
  if (options->error) return od_errorf(options->error->code, "%s", options->error->message);
  od_graph *staging;
  OD_TRY(od_graphdef_import(od_graph_context(graph->core), bytes.data, bytes.size, &staging));
  od_status status = import_staged(graph, staging, bytes, options, results);
  od_graph_release(staging);
  return status;
}

TF_API TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(
    TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options,
    TF_Status *status) {
  static const TF_ImportGraphDefOptions defaults;
  TF_ImportGraphDefResults *results = calloc(1, sizeof *results);
  if (report(status, import_bytes(graph, buffer_bytes(graph_def), options ? options : &defaults,
                                  results))) {
    return results;
  }
  TF_DeleteImportGraphDefResults(results);
  return NULL;
}

TF_API void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                                   const TF_ImportGraphDefOptions *options, TF_Status *status) {
  TF_DeleteImportGraphDefResults(
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
}

TF_API void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                                    const TF_ImportGraphDefOptions *options,
                                                    TF_Output *outputs, int room,
                                                    TF_Status *status) {
  const int count = options ? options->returned_outputs.count : 0;
  if (room != count || (count && !outputs)) {
    report(status, od_errorf(OD_INVALID_ARGUMENT,
                             "the options ask for %d outputs, but there is room for %d", count,
                             outputs ? room : 0));
    return;
  }
  TF_ImportGraphDefResults *results =
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
  if (results && count) memcpy(outputs, results->outputs, (size_t)count * sizeof *outputs);
  TF_DeleteImportGraphDefResults(results);
}

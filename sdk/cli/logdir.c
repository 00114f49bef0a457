#include "sdk/cli/logdir.h"

#include "opdock/summary.h"

// A branch's result may come from any TensorSummary, so every write is given the notes of all of
// them.
static int64_t collect_notes(const od_graph *graph, od_summary_note *notes) {
  int64_t count = 0;
  for (int64_t i = 0; i < od_graph_operation_count(graph); i++) {
    const od_operation *operation = od_graph_operation(graph, i);
    if (!is_op(operation, "TensorSummary")) continue;
    notes[count++] = od_summary_note_for_operation(operation);
  }
  return count;
}

// A part of a MergeSummary may hold any number of summaries.
static od_status write_each(od_context *context, const od_tensor *writer,
                            const od_tensor *summaries, const od_summary_note *notes,
                            int64_t note_count) {
  for (int64_t i = 0; i < summaries->count; i++) {
    od_tensor *one;
    OD_TRY(od_tensor_view(summaries, i, od_shape_of(0, NULL), &one));
    od_status status = od_event_writer_write(context, writer, 0, one, notes, note_count);
    od_tensor_release(one);
    OD_TRY(status);
  }
  return OD_OK;
}

static od_status write_events(const workload *work, int64_t first_summary, const od_tensor *writer,
                              const od_tensor *graph_def) {
  od_context *context = od_graph_context(work->graph);
  OD_TRY(od_event_writer_write_graph(context, writer, graph_def));
  od_summary_note *notes = calloc((size_t)od_graph_operation_count(work->graph) + 1, sizeof *notes);
  if (!notes) return od_out_of_memory();
  const int64_t note_count = collect_notes(work->graph, notes);
  od_status status = OD_OK;
  for (int64_t i = first_summary; !status && i < work->fetches.count; i++) {
    status =
        od_status_prefix(write_each(context, writer, work->results[i], notes, note_count),
                         "recording '%s'", od_operation_name(work->fetches.items[i].operation));
  }
  free(notes);
  return status ? status : od_event_writer_close(context, writer);
}

static od_status open_log(od_context *context, const char *folder, od_tensor **out_writer,
                          event_log *log) {
  od_tensor *path;
  OD_TRY(od_event_writer_open(context, folder, out_writer, &path));
  const od_string *name = path->data;
  log->path = strndup(name->data, name->size);
  od_tensor_release(path);
  if (!log->path) return od_out_of_memory();
  interrupts_watch_file(&log->unfinished, log->path);
  return OD_OK;
}

od_status record_summaries(const workload *work, int64_t first_summary, const char *folder,
                           event_log *log) {
  od_tensor *graph_def, *writer = NULL;
  od_status status = od_graphdef_export(work->graph, &graph_def);
  interrupts_defer();
  if (!status) status = open_log(od_graph_context(work->graph), folder, &writer, log);
  interrupts_resume();
  if (!status) status = write_events(work, first_summary, writer, graph_def);
  od_tensor_release(writer);
  od_tensor_release(graph_def);
  return od_status_prefix(status, "--logdir");
}

void finish_summaries(event_log *log, bool succeeded) {
  if (log->path && !succeeded) remove(log->path);
  interrupts_forget_file(&log->unfinished);
  free(log->path);
}

#include "sdk/frameworks/onnxruntime/provider/report.h"

#include <errno.h>

#include "sdk/frameworks/onnxruntime/runtime.h"

static od_status write_line(report *self, const char *line) {
  if (self->file && (fprintf(self->file, "%s\n", line) < 0 || fflush(self->file) != 0))
    return od_errorf(OD_DATA_LOSS, "cannot write the report: %s", strerror(errno));
  if (!self->logger) return OD_OK;
  return ort_check(ort->Logger_LogMessage(self->logger, ORT_LOGGING_LEVEL_INFO, line, "opdock", 0,
                                          "OpdockExecutionProvider"));
}

od_status report_open(const OrtLogger *logger, const char *path, report *self) {
  OrtLoggingLevel level = ORT_LOGGING_LEVEL_INFO;
  *self = (report){0};
  OD_TRY(ort_check(ort->Logger_GetLoggingSeverityLevel(logger, &level)));
  if (level <= ORT_LOGGING_LEVEL_INFO) self->logger = logger;
  if (*path && !(self->file = fopen(path, "we")))
    return od_errorf(OD_INVALID_ARGUMENT, "cannot write the report %s: %s", path, strerror(errno));
  return write_line(self, "node\top\tplugin\tdevice\tdetail");
}

void report_close(report *self) {
  if (self->file) (void)fclose(self->file);
  name_map_clear(&self->lines);
  *self = (report){0};
}

static od_status add_row(report *self, const onnx_node *node, const char *plugin,
                         const char *device, const char *detail) {
  const char *const cells[] = {node->name, node->op, plugin, device, detail};
  enum { CELL_COUNT = sizeof cells / sizeof *cells };
  size_t size = 0;
  for (int i = 0; i < CELL_COUNT; i++) size += strlen(cells[i]) + 1;
  char *line = malloc(size), *end = line;
  if (!line) return od_out_of_memory();
  for (int i = 0; i < CELL_COUNT; i++) {
    for (const char *c = cells[i]; *c; c++) *end++ = (char)((unsigned char)*c < ' ' ? ' ' : *c);
    *end++ = i + 1 < CELL_COUNT ? '\t' : '\0';
  }
  od_status status = OD_OK;
  if (!name_map_find(&self->lines, line)) {
    status = name_map_at(&self->lines, line, sizeof(const char *)) ? write_line(self, line)
                                                                   : od_out_of_memory();
  }
  free(line);
  return status;
}

od_status report_refusals(report *self, const onnx_graph *model) {
  for (int64_t i = 0; (self->file || self->logger) && i < model->node_count; i++) {
    const onnx_node *node = &model->nodes[i];
    if (node->refusal && !node->is_assigned) OD_TRY(add_row(self, node, "", "", node->refusal));
  }
  return OD_OK;
}

// A fused step has the name of its last operation. So an operation without a step of its own is in
// its reader's, unless it is a constant.
static void find_steps(od_graph *graph, const od_session *session, const od_step_info **steps) {
  for (int64_t i = 0; i < od_session_step_count(session); i++) {
    const od_operation *last = od_graph_find(graph, od_session_step(session, i)->name);
    if (last) steps[od_operation_index(last)] = od_session_step(session, i);
  }
  for (int64_t i = od_graph_operation_count(graph) - 1; i >= 0; i--) {
    const od_operation *reader = od_graph_operation(graph, i);
    for (int64_t k = 0; steps[i] && k < od_operation_input_count(reader); k++) {
      const od_operation *producer =
          od_input_producer((od_input){(od_operation *)reader, k}).operation;
      if (producer && od_operation_input_count(producer) && !steps[od_operation_index(producer)])
        steps[od_operation_index(producer)] = steps[i];
    }
  }
}

static od_status add_node(report *self, const onnx_node *node, const od_step_info *const *steps) {
  bool has_steps = false;
  for (int64_t i = node->first_operation; i < node->end_operation; i++) {
    if (!steps[i]) continue;
    has_steps = true;
    OD_TRY(add_row(self, node, steps[i]->kernel->plugin, steps[i]->kernel->device, steps[i]->op));
  }
  return has_steps ? OD_OK : add_row(self, node, "core", OD_DEVICE_CPU, "it needs no kernel");
}

od_status report_steps(report *self, const onnx_graph *model, od_graph *graph,
                       const od_session *session) {
  if (!self->file && !self->logger) return OD_OK;
  const od_step_info **steps = calloc((size_t)od_graph_operation_count(graph) + 1, sizeof(void *));
  if (!steps) return od_out_of_memory();
  find_steps(graph, session, steps);
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < model->node_count; i++)
    status = add_node(self, &model->nodes[i], steps);
  free((void *)steps);
  return status;
}

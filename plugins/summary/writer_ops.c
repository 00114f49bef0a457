// The ops on an event-file writer. opdock/summary.h wraps them for hosts.
#include "opdock/sdk/object.h"
#include "opdock/sdk/proto_fields.h"
#include "plugins/summary/event_file.h"
#include "plugins/summary/messages.h"
#include "plugins/summary/tagging.h"

static const od_object_type writer_type = {sizeof writer_type, "EventWriter", event_file_destroy,
                                           NULL};

// A model must never choose a file to write. So the op requires a float attribute whose value lies
// between two 32-bit floats. A host can pass it, because its attributes are doubles. A model's
// attributes have 32 bits, in its graph and in its functions, so no model can. The value need not
// be secret.
static od_status require_host(od_node *node) {
  if (od_node_float(node, "host_key") == 1 + 0x1p-40) return OD_OK;
  return od_errorf(OD_PERMISSION_DENIED,
                   "a model cannot open a file: only a host can, with od_event_writer_open");
}

static od_status open_shape(void *user_data, od_node *node) {
  (void)user_data;
  OD_TRY(require_host(node));
  OD_TRY(require_scalar(node, 0, "the folder"));
  OD_TRY(od_node_set_output_shape(node, 0, od_shape_of(0, NULL)));
  return od_node_set_output_shape(node, 1, od_shape_of(0, NULL));
}

static od_status open_writer(void *kernel, od_compute *call) {
  (void)kernel;
  const od_string given = string_input(call, 0);
  if (!given.size || memchr(given.data, '\0', given.size)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the folder's name is empty, or has a zero byte");
  }
  char *folder = strndup(given.data, given.size);
  if (!folder) return od_out_of_memory();
  event_file *file;
  od_status status = event_file_create(folder, &file);
  free(folder);
  OD_TRY(status);
  OD_TRY(od_compute_output_object(call, 0, OD_RESOURCE, &writer_type, file));
  const char *path = event_file_path(file);
  *(od_string *)call->outputs[1]->data = (od_string){path, strlen(path)};
  return OD_OK;
}

OD_OP("OpenEventWriter", "(folder: string; host_key: float) -> (writer: resource, path: string)",
      .shape = open_shape, .flags = OD_OP_STATEFUL,
      .doc = "Starts an event file in a folder. It is for hosts: no model can hold its key.");
HOST_KERNEL("OpenEventWriter", .compute = open_writer);

static od_status event_shape(void *user_data, od_node *node) {
  (void)user_data;
  OD_TRY(require_scalar(node, 1, "the step"));
  OD_TRY(require_scalar(node, 2, "the content"));
  if (node->input_count == 3) return OD_OK;
  od_dims notes;
  OD_TRY(od_node_input_with_rank(node, 3, 2, "notes", &notes));
  return od_dim_merge(&notes.dims[1], NOTE_COLUMNS, "the number of columns of notes");
}

static od_status write_event(od_compute *call, uint32_t field, od_string content) {
  void *file;
  OD_TRY(od_compute_input_object(call, 0, &writer_type, &file));
  return event_file_write(file, od_tensor_int(call->inputs[1], 0), field, content);
}

static od_status write_summary(void *kernel, od_compute *call) {
  (void)kernel;
  od_wire_writer tagged = {0};
  od_string bytes;
  od_status status = copy_with_tags(&tagged, string_input(call, 2), call->inputs[3]);
  if (!status) status = od_wire_finish(&tagged, &bytes);
  if (!status) status = write_event(call, OD_PB_EVENT_SUMMARY, bytes);
  free(tagged.data);
  return status;
}

OD_OP("WriteEventSummary", "(writer: resource, step: int64, summary: string, notes: string) -> ()",
      .shape = event_shape, .flags = OD_OP_STATEFUL,
      .doc =
          "Records a summary. Each row of notes is a TensorSummary node's name, and the tag,"
          " display name and description for its value.");
HOST_KERNEL("WriteEventSummary", .compute = write_summary, .host_memory = "step");

static od_status write_graph(void *kernel, od_compute *call) {
  (void)kernel;
  OD_TRY(od_wire_check(string_input(call, 2), "the GraphDef"));
  return write_event(call, OD_PB_EVENT_GRAPH_DEF, string_input(call, 2));
}

OD_OP("WriteGraphSummary", "(writer: resource, step: int64, tensor: string) -> ()",
      .shape = event_shape, .flags = OD_OP_STATEFUL, .doc = "Records a binary GraphDef.");
HOST_KERNEL("WriteGraphSummary", .compute = write_graph, .host_memory = "step");

static od_status flush_writer(void *kernel, od_compute *call) {
  (void)kernel;
  void *file;
  OD_TRY(od_compute_input_object(call, 0, &writer_type, &file));
  return event_file_flush(file);
}

OD_OP("FlushSummaryWriter", "(writer: resource) -> ()", .flags = OD_OP_STATEFUL,
      .doc = "Waits until the disk has every record.");
HOST_KERNEL("FlushSummaryWriter", .compute = flush_writer);

static od_status close_writer(void *kernel, od_compute *call) {
  (void)kernel;
  void *file;
  OD_TRY(od_compute_input_object(call, 0, &writer_type, &file));
  return event_file_close(file);
}

OD_OP("CloseSummaryWriter", "(writer: resource) -> ()", .flags = OD_OP_STATEFUL,
      .doc = "Flushes an event file and closes it.");
HOST_KERNEL("CloseSummaryWriter", .compute = close_writer);

#include "opdock/model.h"

#include <sys/stat.h>

#include "opdock/sdk/wire.h"
#include "sdk/host/model/file.h"

// Protocol buffers' own limit.
#define LARGEST_MODEL_BYTES (UINT64_C(2) << 30)

enum { ONNX_GRAPH = 7, SAVED_MODEL_META_GRAPH = 2, META_GRAPH_GRAPH = 2, META_INFO_OP_LIST = 2 };

struct od_model {
  od_graph *graph;
};

// A GraphDef's first field is a node, whose second field is an op's name.
static const char *other_proto_kind(od_string message) {
  const od_wire_reader first = od_wire_find(message, 1);
  if (first.field && first.type == OD_WIRE_VARINT) {
    if (od_wire_find(message, ONNX_GRAPH).bytes.size) return "an ONNX model";
    if (od_wire_find(message, SAVED_MODEL_META_GRAPH).bytes.size) return "a SavedModel's own file";
  }
  const od_string op = od_wire_find(first.bytes, META_INFO_OP_LIST).bytes;
  const bool lists_ops = op.size && op.data[0] == '\n';
  return lists_ops && od_wire_find(message, META_GRAPH_GRAPH).field ? "a MetaGraph (.meta)" : NULL;
}

static od_status import_bytes(od_context *context, od_string bytes, od_graph **out_graph) {
  const char *kind = file_kind(bytes.data, bytes.size);
  if (!kind) kind = other_proto_kind(bytes);
  if (kind) return od_errorf(OD_INVALID_ARGUMENT, "it is %s, not a binary GraphDef", kind);
  if (!od_wire_count(bytes, 1) && bytes.data[0] != '\n') {
    return od_errorf(OD_INVALID_ARGUMENT, "it is not a binary GraphDef, or has no nodes");
  }
  return od_graphdef_import(context, bytes.data, bytes.size, out_graph);
}

static od_status load(od_context *context, const char *path, od_model *model) {
  struct stat facts;
  if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
    return od_errorf(OD_UNIMPLEMENTED,
                     "it is a folder, not a binary GraphDef; a SavedModel must be frozen first");
  }
  char *bytes;
  uint64_t size;
  OD_TRY(file_read(path, LARGEST_MODEL_BYTES, &bytes, &size));
  od_status status = import_bytes(context, (od_string){bytes, size}, &model->graph);
  free(bytes);
  return status;
}

od_status od_model_load(od_context *context, const char *path, const od_model_options *options,
                        od_model **out_model) {
  (void)options;
  *out_model = calloc(1, sizeof **out_model);
  od_status status = *out_model ? load(context, path, *out_model) : od_out_of_memory();
  if (status) {
    od_model_release(*out_model);
    *out_model = NULL;
  }
  return od_status_prefix(status, "%s", path);
}

void od_model_release(od_model *model) {
  if (model) od_graph_release(model->graph);
  free(model);
}

od_graph *od_model_graph(const od_model *model) { return model->graph; }

od_status od_model_find_input(const od_model *model, const char *name, od_output *out_output) {
  return od_graph_find_output(model->graph, name, out_output);
}

od_status od_model_find_output(const od_model *model, const char *name, od_output *out_output) {
  return od_graph_find_output(model->graph, name, out_output);
}

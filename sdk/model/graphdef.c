#include "sdk/model/graphdef.h"

#include "opdock/model.h"
#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire.h"

static od_status fill_graph(node_importer *importer, od_string message) {
  OD_TRY(import_nodes(importer, message, OD_PB_GRAPH_DEF_NODE));
  for (od_wire_reader library = od_wire_open(message);
       od_wire_next_of(&library, OD_PB_GRAPH_DEF_LIBRARY);) {
    OD_TRY(od_wire_check(library.bytes, "the function library"));
    if (library.bytes.size && !importer->known_ops) {
      OD_TRY(od_context_list_ops(importer->decoder->context, &importer->known_ops));
    }
    for (od_wire_reader each = od_wire_open(library.bytes);
         od_wire_next_of(&each, OD_PB_LIBRARY_FUNCTION);) {
      OD_TRY(import_function(importer, each.bytes));
    }
  }
  return OD_OK;
}

od_status as_invalid_file(od_status status) {
  if (!status || status->code == OD_RESOURCE_EXHAUSTED) return status;
  od_status flaw = od_errorf(OD_INVALID_ARGUMENT, "%s", status->message);
  od_status_free(status);
  return flaw;
}

od_status od_graphdef_import(od_context *context, const void *bytes, uint64_t size,
                             od_graph **out_graph) {
  *out_graph = NULL;
  const od_string message = {bytes, size};
  OD_TRY(od_wire_check(message, "the GraphDef"));
  const od_string versions = od_wire_find(message, OD_PB_GRAPH_DEF_VERSIONS).bytes;
  proto_decoder decoder = {.context = context};
  node_importer importer = {
      .decoder = &decoder,
      .producer = (int32_t)od_wire_find(versions, OD_PB_VERSION_DEF_PRODUCER).number};
  OD_TRY(od_graph_create(context, &importer.graph));
  od_status status = fill_graph(&importer, message);
  arena_free(&importer.memory);
  od_list_free(importer.known_ops);
  if (status) {
    od_graph_release(importer.graph);
  } else {
    *out_graph = importer.graph;
  }
  return as_invalid_file(status);
}

// TensorFlow's GraphDef. Nodes may come in any order, so edges are joined once all are there.
#include "opdock/model.h"
#include "opdock/sdk/wire.h"
#include "sdk/host/model/attr_proto.h"

enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4, VERSIONS_PRODUCER = 1 };
enum { NODE_NAME = 1, NODE_OP = 2, NODE_INPUT = 3, NODE_ATTRS = 5 };

// Up to this version, a placeholder's empty shape meant an unknown one rather than a scalar.
enum { LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21 };

static bool is_control_input(od_string input) { return input.size && input.data[0] == '^'; }

static void forget_empty_shape(od_attr *attrs, int64_t count) {
  for (od_attr *attr = attrs; attr < attrs + count; attr++) {
    if (strcmp(attr->name, "shape") == 0 && attr->kind == OD_ATTR_SHAPE &&
        attr->value.shape.rank == 0) {
      attr->value.shape = od_shape_unknown();
    }
  }
}

static od_status add_node(proto_decoder *decoder, od_graph *graph, od_string node,
                          int32_t producer) {
  OD_TRY(od_wire_check(node, "a node"));
  od_operation_def def = {.struct_size = sizeof def, .flags = OD_OPERATION_UNCHECKED};
  OD_TRY(pool_name(&decoder->memory, od_wire_find(node, NODE_NAME).bytes, &def.name));
  OD_TRY(pool_name(&decoder->memory, od_wire_find(node, NODE_OP).bytes, &def.op));
  od_attr *attrs;
  OD_TRY(od_status_prefix(decode_attrs(decoder, node, NODE_ATTRS, &attrs, &def.attr_count),
                          "node '%s'", def.name));
  if (producer <= LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS && strcmp(def.op, "Placeholder") == 0) {
    forget_empty_shape(attrs, def.attr_count);
  }
  def.attrs = attrs;
  for (od_wire_reader input = od_wire_open(node); od_wire_next_of(&input, NODE_INPUT);) {
    def.input_count += !is_control_input(input.bytes);
  }
  return od_graph_add(graph, &def, NULL);
}

static od_status join_inputs(pool *memory, od_graph *graph, od_operation *operation,
                             od_string node) {
  od_input next = {operation, 0};
  for (od_wire_reader input = od_wire_open(node); od_wire_next_of(&input, NODE_INPUT);) {
    const char *name;
    OD_TRY(pool_name(memory, input.bytes, &name));
    const bool is_control = is_control_input(input.bytes);
    od_output source;
    OD_TRY(od_graph_find_output(graph, name + is_control, &source));
    if (is_control) {
      OD_TRY(od_graph_add_control_edge(graph, source.operation, operation));
    } else {
      OD_TRY(od_graph_set_input(graph, next, source));
      next.index++;
    }
  }
  return OD_OK;
}

static od_status fill_graph(od_graph *graph, od_string message) {
  const od_string versions = od_wire_find(message, GRAPH_VERSIONS).bytes;
  const int32_t producer = (int32_t)od_wire_find(versions, VERSIONS_PRODUCER).number;
  proto_decoder decoder = {0};
  od_status status = OD_OK;
  for (od_wire_reader node = od_wire_open(message);
       !status && od_wire_next_of(&node, GRAPH_NODE);) {
    status = add_node(&decoder, graph, node.bytes, producer);
    pool_free(&decoder.memory);
  }
  int64_t index = 0;
  for (od_wire_reader node = od_wire_open(message);
       !status && od_wire_next_of(&node, GRAPH_NODE);) {
    od_operation *operation = od_graph_operation(graph, index++);
    status = od_status_prefix(join_inputs(&decoder.memory, graph, operation, node.bytes),
                              "an input of node '%s'", od_operation_name(operation));
    pool_free(&decoder.memory);
  }
  return status;
}

od_status od_graphdef_import(od_context *context, const void *bytes, uint64_t size,
                             od_graph **out_graph) {
  *out_graph = NULL;
  const od_string message = {bytes, size};
  OD_TRY(od_wire_check(message, "the GraphDef"));
  od_graph *graph;
  OD_TRY(od_graph_create(context, &graph));
  od_status status = fill_graph(graph, message);
  if (!status) {
    *out_graph = graph;
    return OD_OK;
  }
  od_graph_release(graph);
  if (status->code == OD_RESOURCE_EXHAUSTED) return status;
  // A duplicate name or a missing input is a flaw of the file, whatever the graph calls it.
  od_status flaw = od_errorf(OD_INVALID_ARGUMENT, "%s", status->message);
  od_status_free(status);
  return flaw;
}

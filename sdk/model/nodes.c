#include "sdk/model/nodes.h"

#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire.h"
#include "sdk/model/attr_proto.h"
#include "sdk/model/bridged.h"
#include "sdk/model/output_args.h"
#include "sdk/model/upgrade.h"

typedef struct unjoined_node {
  od_operation *operation;
  const char **inputs;
  int64_t input_count;
  struct unjoined_node *next;
} unjoined_node;

od_status decode_inputs(arena *memory, od_string node, node_def *out_node) {
  OD_TRY(od_wire_check(node, "a node"));
  out_node->input_count = 0;
  out_node->inputs = arena_array(memory, od_wire_count(node, OD_PB_NODE_DEF_INPUT), sizeof(char *));
  if (!out_node->inputs) return od_out_of_memory();
  for (od_wire_reader input = od_wire_open(node); od_wire_next_of(&input, OD_PB_NODE_DEF_INPUT);) {
    OD_TRY(arena_name(memory, input.bytes, &out_node->inputs[out_node->input_count++]));
  }
  return OD_OK;
}

od_status importer_add(node_importer *self, const node_def *node) {
  node_def noted = *node;
  if (self->is_function) OD_TRY(note_output_args(self, &noted));
  od_operation_def def = {.struct_size = sizeof def,
                          .flags = OD_OPERATION_UNCHECKED,
                          .name = node->name,
                          .op = node->op,
                          .attrs = noted.attrs,
                          .attr_count = noted.attr_count};
  for (int64_t i = 0; i < node->input_count; i++) {
    def.input_count += !is_control_input(node->inputs[i]);
  }
  unjoined_node *added = arena_array(&self->memory, 1, sizeof *added);
  if (!added) return od_out_of_memory();
  *added = (unjoined_node){.inputs = node->inputs, .input_count = node->input_count};
  OD_TRY(od_graph_add(self->graph, &def, &added->operation));
  *(self->last_unjoined ? &self->last_unjoined->next : &self->unjoined) = added;
  self->last_unjoined = added;
  return OD_OK;
}

static od_status import_node(node_importer *self, od_string message) {
  arena *passing = &self->decoder->memory;
  node_def node;
  OD_TRY(decode_inputs(&self->memory, message, &node));
  OD_TRY(arena_name(passing, od_wire_find(message, OD_PB_NODE_DEF_NAME).bytes, &node.name));
  OD_TRY(arena_name(passing, od_wire_find(message, OD_PB_NODE_DEF_OP).bytes, &node.op));
  OD_TRY(od_status_prefix(
      decode_attrs(self->decoder, message, OD_PB_NODE_DEF_ATTR, &node.attrs, &node.attr_count),
      "node '%s'", node.name));
  OD_TRY(unwrap_bridged_node(self->decoder->context, &self->memory, &node));
  return upgrade_and_add(self, &node);
}

od_status importer_find_tensor(const node_importer *self, const char *name, od_output *out_output) {
  return self->is_function ? find_output_by_arg(self, name, out_output)
                           : od_graph_find_output(self->graph, name, out_output);
}

static od_status join_inputs(const node_importer *self, const unjoined_node *node) {
  od_input next = {node->operation, 0};
  for (int64_t i = 0; i < node->input_count; i++) {
    od_output source;
    if (!node->inputs[i]) {
      next.index++;
    } else if (is_control_input(node->inputs[i])) {
      OD_TRY(od_graph_find_output(self->graph, node->inputs[i] + 1, &source));
      OD_TRY(od_graph_add_control_edge(self->graph, source.operation, node->operation));
    } else {
      OD_TRY(importer_find_tensor(self, node->inputs[i], &source));
      OD_TRY(od_graph_set_input(self->graph, next, source));
      next.index++;
    }
  }
  return OD_OK;
}

od_status import_nodes(node_importer *self, od_string message, uint32_t field) {
  // Variables come first, because their readers are upgraded too.
  for (int variables = 1; variables >= 0; variables--) {
    for (od_wire_reader node = od_wire_open(message); od_wire_next_of(&node, field);) {
      if (is_reference_variable(od_wire_find(node.bytes, OD_PB_NODE_DEF_OP).bytes) != variables)
        continue;
      od_status status = import_node(self, node.bytes);
      arena_free(&self->decoder->memory);
      OD_TRY(status);
    }
  }
  for (const unjoined_node *node = self->unjoined; node; node = node->next) {
    OD_TRY(od_status_prefix(join_inputs(self, node), "an input of node '%s'",
                            od_operation_name(node->operation)));
  }
  return OD_OK;
}

// Finds the longest chain that has the anchor in it and gives one tensor, and claims it.
#include "opdock/sdk/window.h"
#include "plugins/cpu/common/chain.h"

typedef struct search {
  const chain_op *const *tables;
  od_fusion *fusion;
} search;

typedef struct node_set {
  od_node *nodes[CHAIN_MOST_STEPS];
  int count;
} node_set;

static const chain_op *op_named(const search *self, const char *name) {
  for (const chain_op *const *table = self->tables; *table; table++) {
    for (const chain_op *op = *table; op->name; op++) {
      if (strcmp(op->name, name) == 0) return op;
    }
  }
  return NULL;
}

static bool reduces_last_axis(od_node *node) {
  const od_tensor *axes = od_node_input_value(node, 1);
  const int64_t rank = od_node_input_shape(node, 0).rank;
  return axes && axes->count == 1 && rank > 0 && od_node_bool(node, "keep_dims") &&
         (od_tensor_int(axes, 0) == -1 || od_tensor_int(axes, 0) == rank - 1);
}

// Null if a chain cannot have the node, which may be null itself.
static const chain_op *op_of(const search *self, od_node *node) {
  if (!node || node->output_count != 1 || node->output_dtypes[0] != OD_FLOAT32) return NULL;
  if (strcmp(node->op, "Pow") == 0) {
    const od_tensor *exponent = od_node_input_value(node, 1);
    if (!exponent || exponent->rank != 0) return NULL;
    char name[32];
    (void)snprintf(name, sizeof name, "Pow:%.9g", od_tensor_real(exponent, 0));
    return op_named(self, name);
  }
  if (strcmp(node->op, "std.Gelu") == 0 && gelu_is_approximate(node))
    return op_named(self, "std.Gelu:tanh");
  if (strcmp(node->op, "BiasAdd") == 0 && od_node_channels_first(node)) return NULL;
  const chain_op *op = op_named(self, node->op);
  return op && op->reduce && !reduces_last_axis(node) ? NULL : op;
}

static int operand_count(const chain_op *op) { return op->binary ? 2 : 1; }

static int index_in(const node_set *set, const od_node *node) {
  for (int i = 0; i < set->count; i++) {
    if (set->nodes[i] == node) return i;
  }
  return -1;
}

static od_tensor_id output_of(const search *self, od_node *node) {
  return od_fusion_output(self->fusion, node, 0);
}

// Into the order that they run in.
static void sort_nodes(const search *self, node_set *set) {
  for (int i = 1; i < set->count; i++) {
    od_node *node = set->nodes[i];
    int place = i;
    for (; place > 0 && output_of(self, set->nodes[place - 1]) > output_of(self, node); place--) {
      set->nodes[place] = set->nodes[place - 1];
    }
    set->nodes[place] = node;
  }
}

// What the anchor leads to through ops that a chain can have.
static void find_descendants(const search *self, node_set *out) {
  *out = (node_set){{self->fusion->anchor}, 1};
  for (int i = 0; i < out->count; i++) {
    const od_tensor_id made = output_of(self, out->nodes[i]);
    const int64_t readers = min_int(od_fusion_reader_count(self->fusion, made), CHAIN_MOST_STEPS);
    for (int64_t k = 0; k < readers && out->count < CHAIN_MOST_STEPS; k++) {
      od_node *reader = od_fusion_reader(self->fusion, made, k);
      if (index_in(out, reader) < 0 && op_of(self, reader)) out->nodes[out->count++] = reader;
    }
  }
  sort_nodes(self, out);
}

static bool is_read_only_by(const search *self, od_tensor_id tensor, const node_set *set) {
  const int64_t readers = od_fusion_reader_count(self->fusion, tensor);
  for (int64_t i = 0; i < readers; i++) {
    if (index_in(set, od_fusion_reader(self->fusion, tensor, i)) < 0) return false;
  }
  return true;
}

// Whether `part` is likely to have an element for each of the whole's, or for each of its rows. A
// smaller tensor would be computed again and again.
static bool covers(od_shape part, od_shape whole) {
  if (part.rank < 0 || whole.rank < 0) return true;
  if (part.rank != whole.rank || whole.rank > CHAIN_MOST_RANK) return false;
  for (int64_t axis = 0; axis < whole.rank; axis++) {
    const int64_t dim = part.dims[axis];
    if (dim == 1 && axis == whole.rank - 1) continue;
    if (dim >= 0 && whole.dims[axis] >= 0 && dim != whole.dims[axis]) return false;
  }
  return true;
}

// `last`, and the operations that only it needs.
static void find_ancestors(const search *self, od_node *last, node_set *out) {
  *out = (node_set){{last}, 1};
  for (int i = 0; i < out->count; i++) {
    for (int k = 0; k < operand_count(op_of(self, out->nodes[i])); k++) {
      const od_tensor_id read = od_fusion_input(self->fusion, out->nodes[i], k);
      od_node *producer = od_fusion_producer(self->fusion, read);
      if (out->count < CHAIN_MOST_STEPS && index_in(out, producer) < 0 && op_of(self, producer) &&
          covers(od_node_output_shape(producer, 0), od_node_output_shape(last, 0)) &&
          is_read_only_by(self, read, out)) {
        out->nodes[out->count++] = producer;
      }
    }
  }
  sort_nodes(self, out);
}

// Negative if there is no room for another input.
static int operand_for(const search *self, const node_set *members, od_tensor_id tensor,
                       od_tensor_id *inputs, int *input_count) {
  const int step = index_in(members, od_fusion_producer(self->fusion, tensor));
  if (step >= 0) return CHAIN_MOST_INPUTS + step;
  int index = 0;
  while (index < *input_count && inputs[index] != tensor) index++;
  if (index == CHAIN_MOST_INPUTS) return -1;
  inputs[index] = tensor;
  if (index == *input_count) ++*input_count;
  return index;
}

// False if it would have too many inputs.
static bool write_steps(const search *self, const node_set *members, od_tensor_id *inputs,
                        chain *out) {
  *out = (chain){.step_count = members->count};
  for (int i = 0; i < members->count; i++) {
    od_node *node = members->nodes[i];
    chain_step *step = &out->steps[i];
    step->op = op_of(self, node);
    if (strcmp(node->op, "LeakyRelu") == 0) step->alpha = (float)od_node_float(node, "alpha");
    out->needs_whole_rows |= step->op->reduce || step->op->map_row;
    for (int k = 0; k < 2; k++) {
      const od_tensor_id read = od_fusion_input(self->fusion, node, k % operand_count(step->op));
      const int operand = operand_for(self, members, read, inputs, &out->input_count);
      if (operand < 0) return false;
      step->operands[k] = (uint8_t)operand;
    }
  }
  return true;
}

// A buffer is free again once the last step that reads it is over.
static void assign_buffers(chain *self) {
  int last_readers[CHAIN_MOST_INPUTS + CHAIN_MOST_STEPS] = {0};
  int busy_until[CHAIN_MOST_STEPS] = {0};
  for (int i = 0; i < self->step_count; i++) {
    last_readers[self->steps[i].operands[0]] = last_readers[self->steps[i].operands[1]] = i;
  }
  for (int i = 0; i < self->step_count - 1; i++) {
    int buffer = 0;
    while (buffer < self->buffer_count && busy_until[buffer] >= i) buffer++;
    if (buffer == self->buffer_count) self->buffer_count++;
    busy_until[buffer] = last_readers[CHAIN_MOST_INPUTS + i];
    self->steps[i].buffer = (uint8_t)buffer;
  }
}

static od_status claim(const search *self, const node_set *members, const od_tensor_id *inputs,
                       chain *found) {
  assign_buffers(found);
  void *kernel;
  OD_TRY(od_kernel_from_state(found, sizeof *found, &kernel));
  uint32_t flags[CHAIN_MOST_INPUTS];
  for (int i = 0; i < found->input_count; i++) flags[i] = OD_GROUP_IN_PLACE;
  const od_tensor_id output = output_of(self, members->nodes[members->count - 1]);
  return od_fusion_claim(self->fusion, &(od_group){.struct_size = sizeof(od_group),
                                                   .nodes = members->nodes,
                                                   .node_count = members->count,
                                                   .inputs = inputs,
                                                   .input_flags = flags,
                                                   .input_count = found->input_count,
                                                   .outputs = &output,
                                                   .output_count = 1,
                                                   .compute = chain_compute,
                                                   .kernel = kernel,
                                                   .destroy = free,
                                                   .flags = OD_KERNEL_CONCURRENT});
}

od_status chain_fuse(const chain_op *const *tables, od_fusion *fusion) {
  const search self = {tables, fusion};
  if (!op_of(&self, fusion->anchor)) return OD_OK;
  node_set candidates;
  find_descendants(&self, &candidates);
  for (int i = candidates.count - 1; i > 0; i--) {
    node_set members;
    find_ancestors(&self, candidates.nodes[i], &members);
    chain found;
    od_tensor_id inputs[CHAIN_MOST_INPUTS];
    if (index_in(&members, fusion->anchor) < 0 || !write_steps(&self, &members, inputs, &found))
      continue;
    // The rows that it reduces must be those of its output.
    const od_shape shape = od_node_output_shape(candidates.nodes[i], 0);
    if (found.needs_whole_rows && shape.rank > 0 && shape.dims[shape.rank - 1] == 1) continue;
    return claim(&self, &members, inputs, &found);
  }
  return OD_OK;
}

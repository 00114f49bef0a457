#include "plugins/std/patterns/match.h"

#include "opdock/sdk/elements.h"
#include "opdock/sdk/window.h"

od_node *only_reader(const match *self, od_node *node) {
  const od_tensor_id made = output_of(self, node);
  return od_fusion_reader_count(self->fusion, made) == 1 ? od_fusion_reader(self->fusion, made, 0)
                                                         : NULL;
}

bool is_addition(od_node *node) {
  return is_op(node, "AddV2") || is_op(node, "Add") ||
         (is_op(node, "BiasAdd") && !od_node_channels_first(node));
}

bool read_scalar(od_node *node, int64_t index, double *out_value) {
  const od_tensor *value = od_node_input_value(node, index);
  if (!value || value->count != 1 || od_dtype_kind_of(value->dtype) == OD_KIND_COMPLEX)
    return false;
  bool adds_no_axis = value->rank == 0;
  for (int64_t i = 0; i < node->input_count; i++)
    adds_no_axis |= i != index && od_node_input_shape(node, i).rank >= value->rank;
  *out_value = od_tensor_real(value, 0);
  return adds_no_axis;
}

static bool has_node(const match *self, const od_node *node) {
  for (int64_t i = 0; i < self->count; i++) {
    if (self->nodes[i] == node) return true;
  }
  return false;
}

bool match_take(match *self, od_node *node) {
  if (has_node(self, node)) return true;
  if (!node || self->count == MOST_MATCHED_NODES) return false;
  self->nodes[self->count++] = node;
  return true;
}

bool match_is_closed(const match *self, const od_node *last) {
  for (int64_t i = 0; i < self->count; i++) {
    const od_tensor_id made = output_of(self, self->nodes[i]);
    const int64_t readers = self->nodes[i] == last ? 0 : od_fusion_reader_count(self->fusion, made);
    for (int64_t k = 0; k < readers; k++) {
      if (!has_node(self, od_fusion_reader(self->fusion, made, k))) return false;
    }
  }
  return true;
}

od_status add_constant(od_fusion *fusion, const od_tensor *value, od_tensor_id *out_tensor) {
  const od_attr attrs[] = {od_attr_tensor("value", value), od_attr_type("dtype", value->dtype)};
  return od_fusion_add(fusion, "Const", attrs, 2, NULL, 0, out_tensor);
}

od_status add_with_vector(od_fusion *fusion, const char *op, const int64_t *values, int64_t count,
                          od_tensor_id *tensor) {
  od_tensor *vector;
  OD_TRY(fusion->host->tensor_allocate(NULL, OD_INT32, od_shape_of(1, &count), &vector));
  for (int64_t i = 0; i < count; i++) od_tensor_set_int(vector, i, values[i]);
  od_tensor_id inputs[2] = {*tensor};
  od_status status = add_constant(fusion, vector, &inputs[1]);
  fusion->host->tensor_release(vector);
  return status ? status : od_fusion_add(fusion, op, NULL, 0, inputs, 2, tensor);
}

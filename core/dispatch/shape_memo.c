#include "core/dispatch/shape_memo.h"

void shape_memo_keep(shape_memo **self, const bound_node *node, const od_tensor *const *inputs,
                     const od_shape *shapes) {
  size_t bytes = sizeof **self + (size_t)node->input_count * sizeof(uint64_t);
  for (int64_t i = 0; i < node->input_count; i++) {
    if (!tensor_core(inputs[i])->layout_key) return;
  }
  for (int64_t i = 0; i < node->output_count; i++) {
    bytes += sizeof *shapes + (size_t)(shapes[i].rank > 0 ? shapes[i].rank : 0) * sizeof(int64_t);
  }
  if (!*self || (*self)->capacity_bytes < bytes) {
    free(*self);
    *self = malloc(bytes);
    if (!*self) return;
    (*self)->capacity_bytes = bytes;
  }
  uint64_t *keys = (*self)->input_keys;
  for (int64_t i = 0; i < node->input_count; i++) keys[i] = tensor_core(inputs[i])->layout_key;
  od_shape *kept = (od_shape *)(keys + node->input_count);
  int64_t *dims = (int64_t *)(kept + node->output_count);
  for (int64_t i = 0; i < node->output_count; i++) {
    kept[i] = od_shape_of(shapes[i].rank, dims);
    for (int64_t axis = 0; axis < shapes[i].rank; axis++) *dims++ = shapes[i].dims[axis];
  }
  (*self)->shapes = kept;
}

#include "core/dispatch/shape_memo.h"

od_status shape_memo_init(arena *memory, const bound_node *node, shape_memo *out_memo) {
  const int64_t keys = node->input_count + node->output_count;
  *out_memo = (shape_memo){NULL, node->input_count, node->output_count};
  if (node->shapes_are_settled || keys > SHAPE_MEMO_MOST_KEYS) return OD_OK;
  out_memo->words = arena_array(memory, (1 + keys) << SHAPE_MEMO_WAY_BITS, sizeof(uint64_t));
  return out_memo->words ? OD_OK : od_out_of_memory();
}

const od_shape *shape_memo_find(const shape_memo *self, const od_tensor *const *inputs,
                                arena *memory) {
  const int64_t count = self->output_count;
  uint64_t keys[SHAPE_MEMO_MOST_KEYS];
  if (!shape_memo_find_keys(self, inputs, count, keys)) return NULL;
  od_shape *shapes = ARENA_NEW(memory, od_shape, count);
  for (int64_t i = 0; shapes && i < count; i++) {
    int64_t *dims = ARENA_NEW(memory, int64_t, key_rank(keys[i]));
    if (!dims) return NULL;
    shapes[i] = keys[i] ? key_shape(keys[i], dims) : od_shape_unknown();
  }
  return shapes;
}

void shape_memo_keep(const shape_memo *self, const bound_node *node, const od_tensor *const *inputs,
                     const od_shape *shapes) {
  if (!self->words) return;
  uint64_t keys[SHAPE_MEMO_MOST_KEYS];
  int64_t count = 0;
  for (int64_t i = 0; i < self->input_count; i++) {
    keys[count] = tensor_core(inputs[i])->layout_key;
    if (!keys[count++]) return;
  }
  for (int64_t i = 0; i < self->output_count; i++) {
    keys[count] = checked_layout_key(node->output_dtypes[i], shapes[i]);
    if (!keys[count++] && shapes[i].rank != OD_UNKNOWN_RANK) return;
  }
  _Atomic uint64_t *way = shape_memo_way(self, inputs);
  uint64_t version = atomic_load_explicit(way, memory_order_relaxed);
  if (version % 2 || !atomic_compare_exchange_strong(way, &version, version + 1)) return;
  for (int64_t i = 0; i < count; i++)
    atomic_store_explicit(&way[1 + i], keys[i], memory_order_release);
  atomic_store_explicit(way, version + 2, memory_order_release);
}

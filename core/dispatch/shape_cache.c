#include "core/dispatch/shape_cache.h"

od_status shape_cache_init(arena *memory, const bound_node *node, shape_cache *out_cache) {
  const int64_t keys = node->input_count + node->output_count;
  *out_cache = (shape_cache){NULL, node->input_count, node->output_count};
  if (node->shapes_are_final || keys > SHAPE_CACHE_MOST_KEYS) return OD_OK;
  out_cache->words = arena_array(memory, (1 + keys) << SHAPE_CACHE_WAY_BITS, sizeof(uint64_t));
  return out_cache->words ? OD_OK : od_out_of_memory();
}

const od_shape *shape_cache_find(const shape_cache *self, const od_tensor *const *inputs,
                                 arena *memory) {
  const int64_t count = self->output_count;
  uint64_t keys[SHAPE_CACHE_MOST_KEYS];
  if (!shape_cache_find_keys(self, inputs, self->input_count, count, keys)) return NULL;
  od_shape *shapes = ARENA_NEW(memory, od_shape, count);
  for (int64_t i = 0; shapes && i < count; i++) {
    int64_t *dims = ARENA_NEW(memory, int64_t, key_rank(keys[i]));
    if (!dims) return NULL;
    shapes[i] = keys[i] ? key_shape(keys[i], dims) : od_shape_unknown();
  }
  return shapes;
}

void shape_cache_keep(const shape_cache *self, const bound_node *node,
                      const od_tensor *const *inputs, const od_shape *shapes) {
  if (!self->words) return;
  uint64_t keys[SHAPE_CACHE_MOST_KEYS];
  int64_t count = 0;
  for (int64_t i = 0; i < self->input_count; i++) {
    keys[count] = input_layout_key(inputs[i]);
    if (!keys[count++]) return;
  }
  for (int64_t i = 0; i < self->output_count; i++) {
    keys[count] = checked_layout_key(node->output_dtypes[i], shapes[i]);
    if (!keys[count++] && shapes[i].rank != OD_UNKNOWN_RANK) return;
  }
  _Atomic uint64_t *way = shape_cache_way(self, inputs, self->input_count);
  uint64_t version = atomic_load_explicit(way, memory_order_relaxed);
  if (version % 2 || !atomic_compare_exchange_strong(way, &version, version + 1)) return;
  for (int64_t i = 0; i < count; i++)
    atomic_store_explicit(&way[1 + i], keys[i], memory_order_release);
  atomic_store_explicit(way, version + 2, memory_order_release);
}

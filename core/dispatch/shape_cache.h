// A small cache from the layouts of a kernel's inputs to the output shapes that its shape function
// gave for them.
//
// Threads share it without a lock. Each way of the cache is a seqlock: its version is odd while a
// writer is at work, and a reader that meets a writer simply misses.
#ifndef CORE_DISPATCH_SHAPE_CACHE_H_
#define CORE_DISPATCH_SHAPE_CACHE_H_

#include "core/op/node.h"
#include "core/tensor/tensor.h"

enum {
  SHAPE_CACHE_WAY_BITS = 2,
  // A node with more arguments does enough work to pay for its shape function.
  SHAPE_CACHE_MOST_KEYS = 24
};

// All zeros is a cache that holds nothing.
typedef struct shape_cache {
  // Each way holds its version, the inputs' layout keys, and then the outputs' keys. An output's
  // key is zero if its rank is unknown.
  _Atomic uint64_t *words;
  int64_t input_count;
  int64_t output_count;
} shape_cache;

OD_MUST_USE od_status shape_cache_init(arena *memory, const bound_node *node,
                                       shape_cache *out_cache);

// Here and below, `input_count` is the node's. It is passed so that a caller can make it a
// constant.
static inline _Atomic uint64_t *shape_cache_way(const shape_cache *self,
                                                const od_tensor *const *inputs,
                                                int64_t input_count) {
  uint64_t mixed = 0;
  for (int64_t i = 0; i < input_count; i++) mixed = mixed * 3 + input_layout_key(inputs[i]);
  const uint64_t way = mixed * 0x9e3779b97f4a7c15u >> (64 - SHAPE_CACHE_WAY_BITS);
  return self->words + way * (uint64_t)(1 + input_count + self->output_count);
}

// Whether it holds the outputs' layout keys for these inputs. If so, the inputs are contiguous and
// on the host, and the shape function has accepted such inputs before.
static inline bool shape_cache_find_keys(const shape_cache *self, const od_tensor *const *inputs,
                                         int64_t input_count, int64_t output_count,
                                         uint64_t *out_keys) {
  if (!self->words) return false;
  _Atomic uint64_t *way = shape_cache_way(self, inputs, input_count);
  const uint64_t version = atomic_load_explicit(way, memory_order_acquire);
  _Atomic uint64_t *word = way + 1;
  for (int64_t i = 0; i < input_count; i++) {
    if (atomic_load_explicit(word++, memory_order_acquire) != input_layout_key(inputs[i])) {
      return false;
    }
  }
  for (int64_t i = 0; i < output_count; i++) {
    out_keys[i] = atomic_load_explicit(word++, memory_order_acquire);
  }
  return version && version % 2 == 0 && version == atomic_load_explicit(way, memory_order_relaxed);
}

// The cached output shapes for these inputs, in `memory`; or null.
const od_shape *shape_cache_find(const shape_cache *self, const od_tensor *const *inputs,
                                 arena *memory);

// Caches the shapes, which must not depend on any input's elements. It does nothing if an argument
// has no layout key.
void shape_cache_keep(const shape_cache *self, const bound_node *node,
                      const od_tensor *const *inputs, const od_shape *shapes);

#endif  // CORE_DISPATCH_SHAPE_CACHE_H_

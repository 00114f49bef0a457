// The output shapes that a kernel's shape function gave lately, by the layouts of the inputs.
//
// Threads share it without a lock. Each way has a version that is odd while a writer is at work; a
// reader that meets a writer simply misses.
#ifndef CORE_DISPATCH_SHAPE_MEMO_H_
#define CORE_DISPATCH_SHAPE_MEMO_H_

#include "core/op/node.h"
#include "core/tensor/tensor.h"

enum {
  SHAPE_MEMO_WAY_BITS = 2,
  SHAPE_MEMO_MOST_KEYS = 24  // A wider node does enough work to pay for its shape function.
};

// All zeros remembers nothing.
typedef struct shape_memo {
  // For each way: the version, the inputs' layout keys, and then the outputs', of which zero stands
  // for an unknown rank.
  _Atomic uint64_t *words;
  int64_t input_count;
  int64_t output_count;
} shape_memo;

OD_MUST_USE od_status shape_memo_init(arena *memory, const bound_node *node, shape_memo *out_memo);

static inline _Atomic uint64_t *shape_memo_way(const shape_memo *self,
                                               const od_tensor *const *inputs) {
  uint64_t mixed = 0;
  for (int64_t i = 0; i < self->input_count; i++) {
    mixed = mixed * 3 + tensor_core(inputs[i])->layout_key;
  }
  const uint64_t way = mixed * 0x9e3779b97f4a7c15u >> (64 - SHAPE_MEMO_WAY_BITS);
  return self->words + way * (uint64_t)(1 + self->input_count + self->output_count);
}

// Whether it holds the first `count` outputs' keys for these inputs, which are then contiguous and
// on the host.
static inline bool shape_memo_find_keys(const shape_memo *self, const od_tensor *const *inputs,
                                        int64_t count, uint64_t *out_keys) {
  if (!self->words) return false;
  _Atomic uint64_t *way = shape_memo_way(self, inputs);
  const uint64_t version = atomic_load_explicit(way, memory_order_acquire);
  _Atomic uint64_t *word = way + 1;
  for (int64_t i = 0; i < self->input_count; i++) {
    if (atomic_load_explicit(word++, memory_order_acquire) != tensor_core(inputs[i])->layout_key) {
      return false;
    }
  }
  for (int64_t i = 0; i < count; i++)
    out_keys[i] = atomic_load_explicit(word++, memory_order_acquire);
  return version && version % 2 == 0 && version == atomic_load_explicit(way, memory_order_relaxed);
}

// The shapes themselves, in `memory`; or null.
const od_shape *shape_memo_find(const shape_memo *self, const od_tensor *const *inputs,
                                arena *memory);

// Remembers shapes that depend on no input's elements, if it can.
void shape_memo_keep(const shape_memo *self, const bound_node *node, const od_tensor *const *inputs,
                     const od_shape *shapes);

#endif  // CORE_DISPATCH_SHAPE_MEMO_H_

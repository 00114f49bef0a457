// The output shapes that a node's shape function gave last time, for inputs of the same shapes. It
// serves one thread at a time.
#ifndef CORE_DISPATCH_SHAPE_MEMO_H_
#define CORE_DISPATCH_SHAPE_MEMO_H_

#include "core/op/node.h"
#include "core/tensor/tensor.h"

// It is one allocation.
typedef struct shape_memo {
  size_t capacity_bytes;
  const od_shape *shapes;
  uint64_t input_keys[];
} shape_memo;

// Null unless it holds for these inputs. `self` may be null.
static inline const od_shape *shape_memo_find(const shape_memo *self,
                                              const od_tensor *const *inputs, int64_t count) {
  for (int64_t i = 0; self && i < count; i++) {
    if (self->input_keys[i] != tensor_core(inputs[i])->layout_key) return NULL;
  }
  return self ? self->shapes : NULL;
}

// Remembers shapes that depend on no input's elements, if it can. `*self` may be null, and moves.
void shape_memo_keep(shape_memo **self, const bound_node *node, const od_tensor *const *inputs,
                     const od_shape *shapes);

#endif  // CORE_DISPATCH_SHAPE_MEMO_H_

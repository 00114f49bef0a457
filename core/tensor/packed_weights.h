// Kernels' own arrangements of constant inputs. Those with the same bytes are kept once in the
// process. Going by the bytes needs no key from the plugin, and also finds the weights that two
// sessions have folded or loaded separately.
#ifndef CORE_TENSOR_PACKED_WEIGHTS_H_
#define CORE_TENSOR_PACKED_WEIGHTS_H_

#include "core/base/arena.h"

typedef struct packed_weight packed_weight;

// Zeroed and aligned to 64 bytes. Null when out of memory.
packed_weight *packed_weight_new(uint64_t bytes);
void *packed_weight_data(const packed_weight *self);

// Takes a weight that has been filled, and gives a reference to it or to an equal one.
packed_weight *packed_weight_share(packed_weight *fresh);

void packed_weight_release(void *weight);

#endif  // CORE_TENSOR_PACKED_WEIGHTS_H_

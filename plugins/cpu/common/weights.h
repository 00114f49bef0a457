// The one place where this plugin keeps a rearranged copy of a constant input.
#ifndef PLUGINS_CPU_COMMON_WEIGHTS_H_
#define PLUGINS_CPU_COMMON_WEIGHTS_H_

#include "plugins/cpu/common/kernel.h"

// A constant input of a node.
typedef struct weight_source {
  od_node *node;
  int64_t input;
  bool is_still_read;  // Some calls need the input's own elements, beside the packed ones.
} weight_source;

// One way to pack a weight.
typedef struct weight_layout {
  int64_t bytes;
  void (*pack)(const void *context, void *packed);
  const void *context;
} weight_layout;

// Immutable, and aligned to a cache line. All zeros stands for none.
typedef struct packed_weight {
  const void *data;
} packed_weight;

// For a Create_fn or a `fuse`. Unless the source `is_still_read`, the kernel's `compute` uses only
// the dtype and the shape of that input from then on.
od_status pack_weight(weight_source source, const weight_layout *layout, packed_weight *out);

#endif  // PLUGINS_CPU_COMMON_WEIGHTS_H_

// Keras makes an attention mask from the shape of the scores, which std.Attention never computes.
#ifndef PLUGINS_STD_PATTERNS_KERAS_MASK_H_
#define PLUGINS_STD_PATTERNS_KERAS_MASK_H_

#include "plugins/std/patterns/match.h"

typedef struct mask_parts {
  od_tensor_id rest;  // What does not come from the scores' shape; or OD_NO_TENSOR.
  bool is_causal;
} mask_parts;

// Takes the nodes that join `mask` from ones, a causal triangle and one other tensor. If it is made
// in any other way, all of it is the rest. `scores` has rank 4.
mask_parts take_keras_mask(match *found, od_tensor_id mask, od_tensor_id scores);

#endif  // PLUGINS_STD_PATTERNS_KERAS_MASK_H_

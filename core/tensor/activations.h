// One region of memory for the large tensors of a run. Each takes the lowest gap that fits, so the
// region is about as large as what is live at once, and runs of the same shapes repeat one layout.
// Shapes need not be known beforehand. It is not thread-safe, but any thread may release a tensor.
//
// A tensor that outlives its run keeps its own pages, and its site allocates elsewhere from then
// on.
#ifndef CORE_TENSOR_ACTIVATIONS_H_
#define CORE_TENSOR_ACTIVATIONS_H_

#include "core/tensor/tensor.h"

// All zeros, but for `site_escapes`, is empty.
typedef struct activations {
  int64_t site;        // Which step is allocating. The user sets it.
  bool *site_escapes;  // By site.
  char *pages;
  uint64_t capacity;
  uint64_t touched;          // The pages before this offset have been used.
  uint64_t recently_needed;  // The same, since the last decay.
  struct placement *first;   // In the order of their offsets.
} activations;

// A tensor with room for `rank` dims and no layout yet. Null if it must be allocated elsewhere.
core_tensor *activations_place(activations *self, int64_t rank, uint64_t bytes);

void activations_end_run(activations *self);

// Frees the region if runs have needed much less since the last such call. Says whether it did.
bool activations_decay(activations *self);

void activations_free(activations *self);

#endif  // CORE_TENSOR_ACTIVATIONS_H_

// Keeps the host tensors that a graph run has finished with, and hands them out again, the most
// recently used first. A tensor that leaves the run is an ordinary one, so nothing outlives or
// pins the recycler. Large tensors go in its activation arena instead. Not thread-safe.
#ifndef CORE_TENSOR_RECYCLER_H_
#define CORE_TENSOR_RECYCLER_H_

#include "core/tensor/activations.h"

// There are four size classes for each power of two, from 64 bytes to past LARGE_BYTES.
enum { SIZE_CLASS_COUNT = 52 };

// All zeros is empty, but for what activations.h says.
typedef struct recycler {
  activations large;
  core_tensor *spares[SIZE_CLASS_COUNT];  // Linked through `backing`.
  uint8_t spare_counts[SIZE_CLASS_COUNT];
} recycler;

// As od_tensor_allocate in host memory.
OD_MUST_USE od_status recycler_allocate(recycler *bins, od_dtype dtype, od_shape shape,
                                        od_tensor **out_tensor);

// As tensor_allocate_keyed.
OD_MUST_USE od_status recycler_allocate_keyed(recycler *bins, uint64_t key, od_tensor **out_tensor);

// As od_tensor_release, for a tensor from anywhere.
void recycler_release(recycler *bins, od_tensor *tensor);

void recycler_free(recycler *bins);

#endif  // CORE_TENSOR_RECYCLER_H_

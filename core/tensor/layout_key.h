// A layout key packs a dtype and a valid shape into one word, so that one comparison checks both.
// Different layouts have different keys. A shape whose dims are too many or too large to fit gets
// the key zero.
#ifndef CORE_TENSOR_LAYOUT_KEY_H_
#define CORE_TENSOR_LAYOUT_KEY_H_

#include "opdock/types.h"

enum { KEY_DTYPE_BITS = 7, KEY_HEAD_BITS = 10, KEY_MOST_RANK = 7 };
_Static_assert(OD_DTYPE_END <= 1 << KEY_DTYPE_BITS, "every dtype fits the key");

// Stands for an optional input that is left out. No tensor has it, since its dtype is zero.
enum { ABSENT_LAYOUT_KEY = 1 << KEY_DTYPE_BITS };

static inline unsigned key_bits_per_dim(int64_t rank) {
  static const uint8_t bits[KEY_MOST_RANK + 1] = {0, 54, 27, 18, 13, 10, 9, 7};
  return bits[rank];
}

static inline uint64_t layout_key(od_dtype dtype, od_shape shape) {
  if (shape.rank > KEY_MOST_RANK) return 0;
  const unsigned bits = key_bits_per_dim(shape.rank);
  uint64_t packed = 0;
  uint64_t all_bits = 0;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    packed = packed << bits | (uint64_t)shape.dims[axis];
    all_bits |= (uint64_t)shape.dims[axis];
  }
  if (all_bits >> bits) return 0;
  return packed << KEY_HEAD_BITS | (uint64_t)shape.rank << KEY_DTYPE_BITS | (uint64_t)dtype;
}

static inline od_dtype key_dtype(uint64_t key) { return (od_dtype)(key % (1 << KEY_DTYPE_BITS)); }

static inline int64_t key_rank(uint64_t key) {
  return (int64_t)(key >> KEY_DTYPE_BITS & KEY_MOST_RANK);
}

// `dims` has room for the rank.
static inline od_shape key_shape(uint64_t key, int64_t *dims) {
  const int64_t rank = key_rank(key);
  const unsigned bits = key_bits_per_dim(rank);
  key >>= KEY_HEAD_BITS;
  for (int64_t axis = rank - 1; axis >= 0; axis--, key >>= bits) {
    dims[axis] = (int64_t)(key & ((UINT64_C(1) << bits) - 1));
  }
  return od_shape_of(rank, dims);
}

static inline int64_t key_count(uint64_t key) {
  const unsigned bits = key_bits_per_dim(key_rank(key));
  int64_t count = 1;
  for (uint64_t left = (uint64_t)key_rank(key), rest = key >> KEY_HEAD_BITS; left;
       left--, rest >>= bits) {
    count *= (int64_t)(rest & ((UINT64_C(1) << bits) - 1));
  }
  return count;
}

#endif  // CORE_TENSOR_LAYOUT_KEY_H_

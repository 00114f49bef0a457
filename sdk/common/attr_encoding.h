// Decodes the attributes that a framework cannot store in their own type.
#ifndef SDK_COMMON_ATTR_ENCODING_H_
#define SDK_COMMON_ATTR_ENCODING_H_

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "opdock/types.h"

// In TensorFlow, an optional input is a list of at most one tensor. The attribute that holds its
// length has this before the input's name.
#define PRESENCE_ATTR_PREFIX "has_"

// A shape of unknown rank is encoded as a list that holds only this value.
enum { UNKNOWN_RANK_MARK = -2 };

// Decodes a shape from a list of integers. The result borrows the list.
static inline od_shape attr_shape_of(int64_t count, const int64_t *sizes) {
  return count == 1 && sizes[0] == UNKNOWN_RANK_MARK ? od_shape_unknown()
                                                     : od_shape_of(count, sizes);
}

// Converts a float to the double with the shortest decimal form that rounds to it, so that 1e-5
// reaches the kernel as it was written.
static inline double attr_widen(float value) {
  for (int digits = FLT_DIG; digits < FLT_DECIMAL_DIG; digits++) {
    char text[32];
    (void)snprintf(text, sizeof text, "%.*g", digits, value);
    const double wide = strtod(text, NULL);
    if ((float)wide == value) return wide;
  }
  return value;
}

#endif  // SDK_COMMON_ATTR_ENCODING_H_

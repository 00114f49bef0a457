// How the bridges read an attribute that a framework cannot hold as it is.
#ifndef SDK_COMMON_ATTR_ENCODING_H_
#define SDK_COMMON_ATTR_ENCODING_H_

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "opdock/types.h"

// The one size of a shape whose rank is unknown.
enum { UNKNOWN_RANK_MARK = -2 };

// A shape travels as a list of integers, which the result borrows.
static inline od_shape attr_shape_of(int64_t count, const int64_t *sizes) {
  return count == 1 && sizes[0] == UNKNOWN_RANK_MARK ? od_shape_unknown()
                                                     : od_shape_of(count, sizes);
}

// The shortest decimal that rounds to `value`, so that 1e-5 arrives as it was written.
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

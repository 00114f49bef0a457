// Whether results agree.
#ifndef SDK_CONFORMANCE_CHECKS_COMPARE_H_
#define SDK_CONFORMANCE_CHECKS_COMPARE_H_

#include "sdk/conformance/checks/tolerance.h"

typedef struct comparison {
  bool differs;
  int step;  // Where, and how:
  int output;
  int64_t element;  // The first; or -1 if it is not a matter of one.
  int64_t wrong_count;
  double allowed_error;      // For that element.
  bool is_beyond_tolerance;  // And not, say, of another shape.
  char text[640];
  double error_ulps;  // The largest of those that are allowed.
  bool is_telling;    // Zeros would not have passed.
} comparison;

// `want` may be of a wider floating dtype, and `measured` null. Adds to `result`, unless that
// differs already.
void compare_measured(const test_case *c, const od_tensor *got, const od_tensor *want,
                      strictness strict, const result_sensitivity *measured, int number, int output,
                      comparison *result);

static inline void compare_tensors(const test_case *c, const od_tensor *got, const od_tensor *want,
                                   strictness strict, int number, int output, comparison *result) {
  compare_measured(c, got, want, strict, NULL, number, output, result);
}

comparison compare_outcomes(const test_case *c, const outcome *got, const outcome *want,
                            strictness strict);

#endif  // SDK_CONFORMANCE_CHECKS_COMPARE_H_

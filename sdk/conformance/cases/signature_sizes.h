// Chooses the sizes that a signature names, so that the shapes of a case agree with it.
#ifndef CASES_SIGNATURE_SIZES_H_
#define CASES_SIGNATURE_SIZES_H_

#include "sdk/conformance/cases/case.h"

typedef struct signature_sizes {
  od_dims batch;   // What `...` stands for.
  int64_t *named;  // For each of the schema's sizes. The case owns it.
} signature_sizes;

// The step has its attributes already. It makes no choice if the signature has no shapes.
signature_sizes signature_sizes_choose(test_case *made, const step *call);

// Discards the case if a size is negative or cannot be computed.
od_dims signature_sizes_shape(test_case *made, const step *call, const signature_sizes *sizes,
                              const od_shape_schema *wanted);

#endif  // CASES_SIGNATURE_SIZES_H_

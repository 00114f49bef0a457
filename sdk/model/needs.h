// The operations that some others need, through edges and through the functions that they name.
#ifndef SDK_MODEL_NEEDS_H_
#define SDK_MODEL_NEEDS_H_

#include "opdock/model.h"

// The maker sets `graph`, and zeroes the rest.
typedef struct needs {
  const od_graph *graph;
  const od_signature *fed;  // Optional. Nothing is needed for the sake of its inputs.
  od_operation **operations;
  int64_t count;
  int64_t capacity;
  void *seen;  // A tree of <search.h>.
} needs;

// Adds the operation, unless it is null, and all that it needs.
OD_MUST_USE od_status needs_add(needs *self, od_operation *root);

// The same for each output of the signature.
OD_MUST_USE od_status needs_add_signature(needs *self, const od_signature *signature);

// The function that the attribute `f` of a call names; or null.
const od_function *called_function(const od_graph *graph, const od_operation *call);

void needs_free(needs *self);

#endif  // SDK_MODEL_NEEDS_H_

// Finds the operations that some roots depend on, through edges and through the functions that they
// call.
#ifndef SDK_MODEL_REACHABLE_H_
#define SDK_MODEL_REACHABLE_H_

#include "opdock/model.h"

// Set `graph`, and zero the other fields.
typedef struct reachable_set {
  const od_graph *graph;
  const od_signature *fed;  // Optional. The search stops at this signature's inputs.
  od_operation **operations;
  int64_t count;
  int64_t capacity;
  void *seen;  // A tree of <search.h>.
} reachable_set;

// Adds the operation, unless it is null, and all that it needs.
OD_MUST_USE od_status reachable_add(reachable_set *self, od_operation *root);

// The same for each output of the signature.
OD_MUST_USE od_status reachable_add_signature(reachable_set *self, const od_signature *signature);

// The function that the attribute `f` of a call names; or null.
const od_function *called_function(const od_graph *graph, const od_operation *call);

void reachable_free(reachable_set *self);

#endif  // SDK_MODEL_REACHABLE_H_

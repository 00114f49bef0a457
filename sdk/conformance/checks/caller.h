// Calls one kernel again and again on a case, as a server does, and holds it to its first result.
#ifndef SDK_CONFORMANCE_CHECKS_CALLER_H_
#define SDK_CONFORMANCE_CHECKS_CALLER_H_

#include "sdk/conformance/cases/maker.h"

enum { MAX_RESULTS = 2 * MAX_TENSORS };

typedef struct caller {
  test_case c;
  od_prepared *prepared;
  od_tensor *expected[MAX_RESULTS];
  bool is_valid;
} caller;

// Gives each caller a relative of a pure case, with elements of its own, and all of them one
// kernel.
void callers_begin(const case_maker *maker, const test_case *c, caller *callers, int count);

// The first call, whose result is kept.
void caller_call_first(caller *self);

// Fails the check in progress if the result differs from the first.
void caller_call_again(const caller *self);

void callers_free(caller *callers, int count);

#endif  // SDK_CONFORMANCE_CHECKS_CALLER_H_

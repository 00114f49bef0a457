// Each plugin here is compiled once for each of its faults, with FAULT as that fault's name, and
// once with none. faults.bzl says which check must catch which.
#ifndef TESTS_SDK_CONFORMANCE_FAULT_H_
#define TESTS_SDK_CONFORMANCE_FAULT_H_

#include "opdock/plugin.h"

#ifndef FAULT
#define FAULT "none"
#endif

#define HAS(fault) (strcmp(FAULT, fault) == 0)

// The compiler must not see that a mistake is one, or that it has no effect.
static inline void *opaque(const void *pointer) {
  void *volatile hidden = (void *)pointer;
  return hidden;
}

#endif  // TESTS_SDK_CONFORMANCE_FAULT_H_

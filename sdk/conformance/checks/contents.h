// Runs a call while the memory of its inputs holds other elements at other times.
#ifndef SDK_CONFORMANCE_CHECKS_CONTENTS_H_
#define SDK_CONFORMANCE_CHECKS_CONTENTS_H_

#include "sdk/conformance/checks/placement.h"
#include "sdk/conformance/checks/shapes.h"

// What the inputs' memory holds besides the case's elements.
typedef enum other_contents {
  OTHER_NEVER,
  OTHER_BEFORE,            // In an earlier call, with the same addresses.
  OTHER_BEFORE_IN_MIDDLE,  // The same, but each input's first and last elements are the case's.
  // Before and after the call in its stream's order, which work on any other stream would see.
  OTHER_AROUND
} other_contents;

// A case of one step, ready to run.
typedef struct placed_call {
  const test_case *c;
  od_prepared *prepared;
  const placed *inputs;
  const od_tensor *const *arguments;
  od_tensor **outputs;
} placed_call;

// It gives UNIMPLEMENTED if the kernel refuses the other elements.
od_status run_with_other_contents(const placed_call *call, other_contents when);

#endif  // SDK_CONFORMANCE_CHECKS_CONTENTS_H_

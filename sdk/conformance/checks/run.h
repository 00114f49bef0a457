// Runs a case on the kernel under test, in one of the many ways that a host may.
#ifndef SDK_CONFORMANCE_CHECKS_RUN_H_
#define SDK_CONFORMANCE_CHECKS_RUN_H_

#include "sdk/conformance/checks/contents.h"

// All zeros is the plainest way.
typedef struct run_mode {
  proxy_behaviour proxy;
  knowledge known;
  bool protects_inputs;  // Their pages are read-only.
  bool is_strided;
  bool gives_inputs_away;
  int overwritten_input;  // One more than the index of the input that holds the first output.
  bool repeats_input;     // The first input is also every other one that it can stand for.
  const test_case *earlier_call;  // Is given to the kernel first, as is this case.
  // Each member of a crowd first makes each call this often: in turn, or on threads. That may
  // change the state, so calls that are expected to fail need not.
  int extra_calls;
  bool overlaps_extra_calls;
  other_contents other;
  int64_t failing_allocation;
  bool checks_shapes;  // Only for the first run, since it leaves the job in CHECK_CRASH.
} run_mode;

typedef struct outcome {
  // Copies in host memory, of the outputs and then the mutable inputs. Resources and variants are
  // left out, as nulls.
  od_tensor *outputs[MAX_STEPS][MAX_TENSORS];
  int step_count;   // Of those that ended, as they were expected to.
  od_status error;  // Of the next one.
  bool is_declined;
  bool has_failed_allocation;
  int64_t nanoseconds;  // Of the last call of the kernel.
} outcome;

// `out` needs outcome_free.
void run_case(const test_case *c, run_mode mode, outcome *out);

void outcome_free(outcome *self);

// Whether the kernel lets the first output have the memory of this input, in the first step.
bool may_overwrite(const test_case *c, int input, const od_tensor *output);

#endif  // SDK_CONFORMANCE_CHECKS_RUN_H_

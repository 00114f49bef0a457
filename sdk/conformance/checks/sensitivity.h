// Measures what went into each element of a result, by running the reference on nearby inputs. That
// needs no knowledge of the op, and is done only as far as it takes to explain a kernel's errors.
#ifndef SDK_CONFORMANCE_CHECKS_SENSITIVITY_H_
#define SDK_CONFORMANCE_CHECKS_SENSITIVITY_H_

#include "sdk/conformance/checks/reference.h"

// An input is nudged by up to this many epsilons, which is no more than any measured tolerance.
enum { NUDGE_ULPS = 64 };

// A result may be off by this many epsilons of its `cancelled`.
enum { CANCELLED_ULPS = 16 };

// The arrays have a number for each element, or are null before the first such probe.
typedef struct result_sensitivity {
  // The largest change that a nudge made, divided by the nudge. For a sum, it is the size of the
  // terms. It is infinite where a nudge made a finite result otherwise, or the reverse.
  double *scale;
  double scale_squares;  // The sum over the elements, and the mean over the nudges.
  // The size of terms that cancel inside the op, whatever the inputs: the largest result that
  // inputs of other signs or smaller ones gave, as in GELU, or what the reference's own rounding
  // errors show.
  double *cancelled;
  double terms;  // About how many input elements go into one element.
} result_sensitivity;

typedef struct sensitivity {
  const reference *reference;
  int rounds, nudges;
  uint64_t random;
  result_sensitivity results[MAX_TENSORS];
} sensitivity;

// Runs the reference up to eleven more times.
void sensitivity_probe(sensitivity *self);

void sensitivity_free(sensitivity *self);

// Multiplies each floating input and attribute by 1 ± `nudge`, or by about that. The inputs become
// new tensors, for release_inputs.
void nudge_step(step *call, double nudge, uint64_t *random);
void release_inputs(step *call);

#endif  // SDK_CONFORMANCE_CHECKS_SENSITIVITY_H_

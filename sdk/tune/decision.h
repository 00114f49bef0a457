// Chooses the kernel of one call, by timing the steps that it is part of.
#ifndef SDK_TUNE_DECISION_H_
#define SDK_TUNE_DECISION_H_

#include "sdk/tune/replay.h"
#include "sdk/tune/verify.h"

typedef struct decision {
  subject subject;
  const char *inputs;           // Their dtypes and shapes, as a lock has them.
  const recorded_step **steps;  // Those in which a rule for this call would take effect.
  int64_t step_count;
  keyed_rule usual;  // Its plugin is null if no kernel takes the call.
  keyed_rule chosen;
  const keyed_rule *earlier;   // What the lock that is being replaced had; or null.
  double usual_ns, chosen_ns;  // For all the recorded calls; or zero if they were not timed.
} decision;

// Sets `usual` and `chosen` to the first kernel in the usual order that is not excluded.
OD_MUST_USE od_status decision_begin(lab *self, decision *made);

// Whether anything could be chosen instead.
bool decision_is_open(const decision *self);

OD_MUST_USE od_status decision_make(lab *self, const finding *findings, int64_t budget_ns,
                                    decision *made);

static inline kernel_id kernel_of(const keyed_rule *keyed) {
  return (kernel_id){keyed->rule.plugin, keyed->rule.cpu_features, keyed->rule.priority};
}

#endif  // SDK_TUNE_DECISION_H_

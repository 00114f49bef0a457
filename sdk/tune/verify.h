// Has the conformance runner compare candidates with their references, in processes of its own.
#ifndef SDK_TUNE_VERIFY_H_
#define SDK_TUNE_VERIFY_H_

#include "sdk/tune/lab.h"

typedef enum agreement {
  AGREEMENT_UNTRIED,  // It takes none of the calls, or cannot run here.
  AGREEMENT_AGREES,
  AGREEMENT_UNVERIFIED,  // There is no reference.
  AGREEMENT_WRONG,
  AGREEMENT_UNSOUND  // It crashed, hung, or broke another rule that makes it unsafe to run.
} agreement;

typedef struct finding {
  const char *op;
  kernel_id kernel;
  agreement result;
  const char *reason;  // Of a failure.
  struct finding *next;
} finding;

// Checks each plugin's candidates on these calls. The findings live as long as the lab.
OD_MUST_USE od_status verify_candidates(lab *self, const subject *const *subjects, int64_t count,
                                        bool shows_progress, const finding **out_findings);

// The worst finding on that kernel.
finding finding_on(const finding *findings, const char *op, kernel_id kernel);

#endif  // SDK_TUNE_VERIFY_H_

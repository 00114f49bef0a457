// What the tuner does with a whole model: records its calls, and times it.
#ifndef SDK_TUNE_WHOLE_MODEL_H_
#define SDK_TUNE_WHOLE_MODEL_H_

#include "sdk/tune/contest.h"
#include "sdk/tune/lab.h"

// Runs it once in a child process, so call it before making any context.
OD_MUST_USE od_status record_model(const cli_options *options, arena *memory,
                                   call_record *out_record);

// Times it with only the lab's exclusions, and with these rules too.
OD_MUST_USE od_status time_model(lab *self, const keyed_rule *rules, int64_t count,
                                 timing out_times[2]);

#endif  // SDK_TUNE_WHOLE_MODEL_H_

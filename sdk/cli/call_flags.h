// Reads one call of an op from --input and --attr.
#ifndef SDK_CLI_CALL_FLAGS_H_
#define SDK_CLI_CALL_FLAGS_H_

#include "sdk/cli/options.h"
#include "sdk/lock/binding.h"

// The value of each name that --sweep has, in its order.
typedef const int64_t *sweep_point;

// `point` is null without a sweep.
OD_MUST_USE od_status call_from_flags(arena *memory, const od_schema *schema,
                                      const cli_options *options, sweep_point point,
                                      recorded_call *out_call);

#endif  // SDK_CLI_CALL_FLAGS_H_

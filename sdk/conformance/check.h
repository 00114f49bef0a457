// The checks, by whose names failures are reported.
#ifndef SDK_CONFORMANCE_CHECK_H_
#define SDK_CONFORMANCE_CHECK_H_

#include <stdbool.h>

typedef enum check_id {
  CHECK_LOAD,
  CHECK_EXPORTS,
  CHECK_ENTRY,
  CHECK_MANIFEST,
  CHECK_STRUCTS,
  CHECK_RELOAD,
  CHECK_SILENCE,
  CHECK_BALANCE,
  CHECK_LEAKS,
  CHECK_ALLOCATIONS,
  CHECK_CRASH,
  CHECK_TIME_LIMIT,
  CHECK_FLOAT_MODE,
  CHECK_THREADS,
  CHECK_BOUNDS,
  CHECK_UNWRITTEN,
  CHECK_INPUTS,
  CHECK_ALIGNMENT,
  CHECK_ALIASING,
  CHECK_STRIDES,
  CHECK_CASES,
  CHECK_VALUES,
  CHECK_SHAPES,
  CHECK_REFUSALS,
  CHECK_CONSTANTS,
  CHECK_REPEATABILITY,
  CHECK_REUSE,
  CHECK_PARALLEL,
  CHECK_CONCURRENCY,
  CHECK_FUSION,
  CHECK_NEW_CONTENTS,
  CHECK_ENDURANCE,
  CHECK_LARGE,
  CHECK_GRADIENT,
  CHECK_BATCHING,
  CHECK_MUTABLE,
  CHECK_OPTIONAL,
  CHECK_DEVICE_MEMORY,
  CHECK_DEVICE_COPIES,
  CHECK_STREAM_ORDER,
  CHECK_EVENTS,
  CHECK_STREAMS,
  CHECK_COUNT
} check_id;

typedef struct check_info {
  const char *group;
  const char *name;
  const char *rule;
} check_info;

extern const check_info check_table[CHECK_COUNT];

// An author cannot waive a check whose failure means a wrong result or damage to the host.
bool check_is_waivable(check_id check);

#endif  // SDK_CONFORMANCE_CHECK_H_

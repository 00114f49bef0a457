// Reads the calls of a record.
#ifndef SDK_LOCK_CALLS_FILE_H_
#define SDK_LOCK_CALLS_FILE_H_

#include "sdk/lock/words.h"

typedef struct recorded_input {
  od_dtype dtype;  // OD_DTYPE_ABSENT if it is left out.
  bool is_constant;
  od_shape shape;
  const char **values;  // The text of each element; or null if they were not recorded.
  int64_t id;           // In a fused group; otherwise its index.
} recorded_input;

typedef struct recorded_call {
  const char *op;
  recorded_input *inputs;
  int64_t input_count;
  const char **attr_names, **attr_values;
  int64_t attr_count;
  int64_t first_output_id;
  const char *text;  // Its words, as a call on its own.
} recorded_call;

// What one kernel ran: a call, or the calls of a fused group.
typedef struct recorded_step {
  int64_t count;
  const char *device;
  bool is_dynamic;
  recorded_call *calls;
  int64_t call_count;
} recorded_step;

typedef struct call_record {
  recorded_step *steps;  // Each is distinct.
  int64_t step_count;
} call_record;

// A line of a record, as text.
typedef struct counted_text {
  int64_t count;
  const char *text;
} counted_text;

// Gives the distinct lines, sorted, each with the sum of its counts.
OD_MUST_USE od_status record_read_lines(arena *memory, const char *path, counted_text **out_lines,
                                        int64_t *out_count);

OD_MUST_USE od_status record_read(arena *memory, const char *path, call_record *out);

// The words are the op, and then its inputs and attributes.
OD_MUST_USE od_status recorded_call_parse(arena *memory, char *const *words, int64_t count,
                                          recorded_call *out);

#endif  // SDK_LOCK_CALLS_FILE_H_

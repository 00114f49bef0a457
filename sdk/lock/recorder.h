// Counts distinct calls, and adds them to a file that other processes may be adding to as well.
//
// A call is written when it is first seen and whenever its count doubles, so a process that is
// killed leaves every call and at least half of each count. One that ends in order leaves exact
// counts, and merges the lines.
#ifndef SDK_LOCK_RECORDER_H_
#define SDK_LOCK_RECORDER_H_

#include "opdock/hooks.h"

typedef struct recorder recorder;

// Fails if the file cannot be written, or holds something other than a record.
OD_MUST_USE od_status recorder_open(const char *path, recorder **out_recorder);

// Thread-safe.
void recorder_add(recorder *self, const od_observed_call *const *calls, int64_t count);

// Accepts null.
void recorder_close(recorder *self);

#endif  // SDK_LOCK_RECORDER_H_

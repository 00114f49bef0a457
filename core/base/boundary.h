// Checks on what plugins and hosts pass in. They may have been built with another release's
// headers.
#ifndef CORE_BASE_BOUNDARY_H_
#define CORE_BASE_BOUNDARY_H_

#include "opdock/types.h"

// Copies a struct that starts with its size. Fields that its maker lacked read as zero.
OD_MUST_USE od_status read_sized(void *copy, size_t size, const void *original, const char *type);

#define READ_SIZED(type, copy, original) read_sized(copy, sizeof(type), original, #type)

// Checks a caller's array and its length. `what` names the items in the error, in the plural.
OD_MUST_USE od_status check_array(const void *items, int64_t count, const char *what);

// Refuses bits beyond the `known` ones, so that a later release can give them a meaning.
OD_MUST_USE od_status check_flags(uint64_t flags, uint64_t known, const char *owner);

// Keeps `error` in `*first`, unless there is one already; then it frees it.
static inline void keep_first_error(od_status *first, od_status error) {
  if (*first) {
    od_status_free(error);
  } else {
    *first = error;
  }
}

// The same error in the core's own memory, so that it outlives the plugin that made it.
OD_MUST_USE od_status adopt_status(od_status foreign);

#endif  // CORE_BASE_BOUNDARY_H_

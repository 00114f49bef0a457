// The limits that Linux's control groups, of version 1 or 2, put on this process. A limit at any
// level above the process binds it.
#ifndef CORE_BASE_CONTROL_GROUPS_H_
#define CORE_BASE_CONTROL_GROUPS_H_

#include <stdint.h>

// `root` goes before the paths /proc and /sys, and is "" except in tests. Each returns its last
// argument, or the limit if that is lower.
int64_t control_groups_limit_processors(const char *root, int64_t count);
int64_t control_groups_limit_memory(const char *root, int64_t bytes);

#endif  // CORE_BASE_CONTROL_GROUPS_H_

// Taking in what other code made, perhaps against another release's headers.
#ifndef CORE_BASE_BOUNDARY_H_
#define CORE_BASE_BOUNDARY_H_

#include "opdock/types.h"

// Copies a struct that starts with its size. Fields that its maker lacked read as zero.
OD_MUST_USE od_status read_sized(void *copy, size_t size, const void *original, const char *type);

#define READ_SIZED(type, copy, original) read_sized(copy, sizeof(type), original, #type)

// The same error in the core's own memory, so that it outlives the plugin that made it.
OD_MUST_USE od_status adopt_status(od_status foreign);

#endif  // CORE_BASE_BOUNDARY_H_

// Maps between opdock's dtypes and another library's numbers for them.
#ifndef SDK_FRAMEWORKS_COMMON_DTYPE_MAP_H_
#define SDK_FRAMEWORKS_COMMON_DTYPE_MAP_H_

#include "opdock/types.h"

// A map is an array of these, which ends with OD_DTYPE_UNKNOWN.
typedef struct dtype_code {
  od_dtype dtype;
  int32_t code;
} dtype_code;

// OD_DTYPE_UNKNOWN if the map lacks it.
static inline od_dtype dtype_of_code(const dtype_code *map, int64_t code) {
  while (map->dtype && map->code != code) map++;
  return map->dtype;
}

// Finds a dtype by its name. Returns the map's terminating entry if there is none.
static inline const dtype_code *dtype_named(const dtype_code *map, const char *name) {
  while (map->dtype && strcmp(od_dtype_name(map->dtype), name) != 0) map++;
  return map;
}

static inline od_status code_of_dtype(const dtype_code *map, od_dtype dtype, int32_t *out_code) {
  while (map->dtype && map->dtype != dtype) map++;
  *out_code = map->code;
  return map->dtype ? OD_OK
                    : od_errorf(OD_UNIMPLEMENTED, "a %s tensor cannot be passed to another library",
                                od_dtype_name(dtype));
}

#endif  // SDK_FRAMEWORKS_COMMON_DTYPE_MAP_H_

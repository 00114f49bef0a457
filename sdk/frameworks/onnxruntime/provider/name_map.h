// A map from names to records of one type, whose first field is `const char *name`.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_NAME_MAP_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_NAME_MAP_H_

#include "sdk/common/arena.h"

// All zeros is an empty map.
typedef struct name_map {
  void *root;
  arena memory;  // Holds the records and their names. The owner may add what lives as long.
} name_map;

// Null if there is none.
void *name_map_find(const name_map *self, const char *name);

// The record of this name. If there is none, one of `size` zero bytes is added, with a copy of the
// name. Null when out of memory.
void *name_map_at(name_map *self, const char *name, size_t size);

// The map can be used again afterwards.
void name_map_clear(name_map *self);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_NAME_MAP_H_

// Protocol buffers' maps with string keys.
#ifndef SDK_MODEL_PROTO_MAP_H_
#define SDK_MODEL_PROTO_MAP_H_

#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire.h"
#include "sdk/common/arena.h"

static inline od_string map_value(od_string entry) {
  return od_wire_find(entry, OD_PB_MAP_ENTRY_VALUE).bytes;
}

static inline bool text_is(od_string text, const char *wanted) {
  return text.size == strlen(wanted) && memcmp(text.data, wanted, text.size) == 0;
}

typedef struct map_entry {
  od_string key;
  od_string value;
} map_entry;

typedef struct sorted_map {
  map_entry *entries;  // By their keys' bytes.
  int64_t count;
} sorted_map;

// Reads the map that is `field` of a checked message. Its entries point into the message.
OD_MUST_USE od_status map_sort(arena *memory, od_string message, uint32_t field,
                               sorted_map *out_map);

// Null if there is none.
const map_entry *map_lookup(const sorted_map *map, od_string key);

#endif  // SDK_MODEL_PROTO_MAP_H_

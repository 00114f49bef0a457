#include "sdk/model/proto_map.h"

#include "opdock/sdk/proto_fields.h"

static int compare_keys(const void *a, const void *b) {
  const od_string left = ((const map_entry *)a)->key, right = ((const map_entry *)b)->key;
  const uint64_t shared = left.size < right.size ? left.size : right.size;
  const int order = shared ? memcmp(left.data, right.data, shared) : 0;
  return order ? order : (left.size > right.size) - (left.size < right.size);
}

od_status map_sort(arena *memory, od_string message, uint32_t field, sorted_map *out_map) {
  *out_map = (sorted_map){arena_array(memory, od_wire_count(message, field), sizeof(map_entry)), 0};
  if (!out_map->entries) return od_out_of_memory();
  for (od_wire_reader entry = od_wire_open(message); od_wire_next_of(&entry, field);) {
    OD_TRY(od_wire_check(entry.bytes, "an entry of a map"));
    out_map->entries[out_map->count++] =
        (map_entry){od_wire_find(entry.bytes, OD_PB_MAP_ENTRY_KEY).bytes, map_value(entry.bytes)};
  }
  qsort(out_map->entries, (size_t)out_map->count, sizeof(map_entry), compare_keys);
  return OD_OK;
}

const map_entry *map_lookup(const sorted_map *map, od_string key) {
  const map_entry wanted = {.key = key};
  return map->count
             ? bsearch(&wanted, map->entries, (size_t)map->count, sizeof wanted, compare_keys)
             : NULL;
}

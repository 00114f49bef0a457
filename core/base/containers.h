// A growing list of pointers, and a map from names to pointers. All zeros is an empty one.
#ifndef CORE_BASE_CONTAINERS_H_
#define CORE_BASE_CONTAINERS_H_

#include "opdock/types.h"

typedef struct pointer_list {
  void **items;
  int64_t count;
  int64_t capacity;
} pointer_list;

// After this, `extra` calls of list_push_reserved have room.
OD_MUST_USE od_status list_reserve(pointer_list *list, int64_t extra);

static inline void list_push_reserved(pointer_list *list, void *item) {
  list->items[list->count++] = item;
}

static inline void *list_item_or_null(const pointer_list *list, int64_t index) {
  return index >= 0 && index < list->count ? list->items[index] : NULL;
}

OD_MUST_USE od_status list_push(pointer_list *list, void *item);
bool list_contains(const pointer_list *list, const void *item);

// Removes the last occurrence, if any, and keeps the order.
void list_remove(pointer_list *list, const void *item);

// `compare` gets pointers to two items, as from qsort.
void list_sort(pointer_list *list, int (*compare)(const void *, const void *));
int compare_listed_names(const void *a, const void *b);

void list_free(pointer_list *list);

// A hash table. It borrows the names, which must outlive it.
typedef struct name_map {
  struct name_map_slot {
    const char *name;  // Null in a free slot.
    void *value;
  } * slots;
  int64_t count;
  int64_t capacity;  // Zero or a power of two.
} name_map;

void *map_find(const name_map *map, const char *name);

// The name must not be there yet.
OD_MUST_USE od_status map_insert(name_map *map, const char *name, void *value);
// The name must be there. Other items may move to earlier slots.
void map_remove(name_map *map, const char *name);
void map_free(name_map *map);

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  return hash ^ hash >> 32;
}

// For short names, quicker than a call of strcmp.
static inline bool names_are_equal(const char *a, const char *b) {
  for (; *a == *b; a++, b++) {
    if (!*a) return true;
  }
  return false;
}

static inline uint64_t hash_name(const char *name) {
  uint64_t hash = 0;
  for (; *name; name++) hash = hash * 131 + (unsigned char)*name;
  return hash_word(0, hash);
}

#endif  // CORE_BASE_CONTAINERS_H_

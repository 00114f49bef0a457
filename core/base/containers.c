#include "core/base/containers.h"

od_status list_reserve(pointer_list *list, int64_t extra) {
  if (extra <= list->capacity - list->count) return OD_OK;
  const int64_t capacity = 2 * list->count + extra + 1;
  void **items = reallocarray(list->items, (size_t)capacity, sizeof *items);
  if (!items) return od_out_of_memory();
  list->items = items;
  list->capacity = capacity;
  return OD_OK;
}

od_status list_push(pointer_list *list, void *item) {
  OD_TRY(list_reserve(list, 1));
  list_push_reserved(list, item);
  return OD_OK;
}

static int64_t last_index(const pointer_list *list, const void *item) {
  int64_t i = list->count - 1;
  while (i >= 0 && list->items[i] != item) i--;
  return i;
}

bool list_contains(const pointer_list *list, const void *item) {
  return last_index(list, item) >= 0;
}

void list_remove(pointer_list *list, const void *item) {
  const int64_t i = last_index(list, item);
  if (i < 0) return;
  list->count--;
  memmove(list->items + i, list->items + i + 1, (size_t)(list->count - i) * sizeof(void *));
}

void list_sort(pointer_list *list, int (*compare)(const void *, const void *)) {
  if (list->count) qsort(list->items, (size_t)list->count, sizeof(void *), compare);
}

int compare_listed_names(const void *a, const void *b) {
  return strcmp(*(void *const *)a, *(void *const *)b);
}

void list_free(pointer_list *list) {
  free(list->items);
  *list = (pointer_list){0};
}

static struct name_map_slot *find_slot(const name_map *map, const char *name) {
  for (uint64_t i = hash_name(name);; i++) {
    struct name_map_slot *slot = &map->slots[i & (uint64_t)(map->capacity - 1)];
    if (!slot->name || strcmp(slot->name, name) == 0) return slot;
  }
}

void *map_find(const name_map *map, const char *name) {
  return map->count ? find_slot(map, name)->value : NULL;
}

od_status map_insert(name_map *map, const char *name, void *value) {
  if (2 * map->count >= map->capacity) {
    name_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 64};
    larger.slots = calloc((size_t)larger.capacity, sizeof *larger.slots);
    if (!larger.slots) return od_out_of_memory();
    for (int64_t i = 0; i < map->capacity; i++) {
      if (map->slots[i].name) *find_slot(&larger, map->slots[i].name) = map->slots[i];
    }
    free(map->slots);
    *map = larger;
  }
  *find_slot(map, name) = (struct name_map_slot){name, value};
  map->count++;
  return OD_OK;
}

// Each item in the run of slots that follows is put in again, so that no search stops at the gap.
void map_remove(name_map *map, const char *name) {
  struct name_map_slot *removed = find_slot(map, name);
  *removed = (struct name_map_slot){0};
  map->count--;
  for (int64_t i = removed - map->slots + 1; map->slots[i & (map->capacity - 1)].name; i++) {
    const struct name_map_slot moved = map->slots[i & (map->capacity - 1)];
    map->slots[i & (map->capacity - 1)] = (struct name_map_slot){0};
    *find_slot(map, moved.name) = moved;
  }
}

void map_free(name_map *map) {
  free(map->slots);
  *map = (name_map){0};
}

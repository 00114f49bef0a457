#include "sdk/frameworks/onnxruntime/provider/name_map.h"

#include <search.h>

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void leave_record(void *record) { (void)record; }

void *name_map_find(const name_map *self, const char *name) {
  void *const *found = tfind((const void *)&name, &self->root, compare_names);
  return found ? *found : NULL;
}

void *name_map_at(name_map *self, const char *name, size_t size) {
  void *record = name_map_find(self, name);
  if (record) return record;
  const char *copy = arena_format(&self->memory, "%s", name);
  record = copy ? arena_array(&self->memory, 1, size) : NULL;
  if (!record) return NULL;
  *(const char **)record = copy;
  return tsearch(record, &self->root, compare_names) ? record : NULL;
}

void name_map_clear(name_map *self) {
  tdestroy(self->root, leave_record);
  self->root = NULL;
  arena_free(&self->memory);
}

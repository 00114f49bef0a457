#include "plugins/ffi/description.h"

#include <dlfcn.h>
#include <limits.h>

#define FORMAT_VERSION "1"

// The keys before the first op. The version comes first, since it gives the rest their meaning.
static od_status parse_preamble(description *self) {
  const entry_list *entries = &self->entries;
  const entry *version = NULL, *stray = NULL;
  for (const entry *item = entries->items; item < entries->items + entries->count && item->key;
       item++) {
    if (same(item->key, "version") && !version) {
      version = item;
    } else if (same(item->key, "library") && !self->library) {
      self->library = item;
    } else if (self->option_key && same(item->key, self->option_key) && !self->option) {
      self->option = item;
    } else if (!stray) {
      stray = item;
    }
  }
  self->line = version ? version->line : 1;
  if (!version) return MISTAKE("the file must start with 'version = " FORMAT_VERSION "'");
  if (!same(version->value, FORMAT_VERSION)) {
    return MISTAKE("this opdock reads version " FORMAT_VERSION " of the format, not '%.40s'",
                   version->value);
  }
  if (stray) {
    self->line = stray->line;
    return MISTAKE(
        "'%.60s': before the first [OpName] come only version%s%s and library, once each",
        stray->key, self->option_key ? ", " : "", self->option_key ? self->option_key : "");
  }
  if (self->library) self->line = self->library->line;
  if (self->library && *self->library->value) return OD_OK;
  return MISTAKE("the file must name a library before its ops, as in 'library = libm.so.6'");
}

od_status description_begin(description *self) {
  OD_TRY(entries_read(self->source, &self->entries, &self->line));
  return parse_preamble(self);
}

od_status description_visit(description *self, section_fn visit, void *user_data) {
  const entry_list *entries = &self->entries;
  int sections = 0;
  for (int first = 0; first < entries->count; first++) {
    const entry *heading = &entries->items[first];
    if (heading->key) continue;
    int count = 1;
    while (first + count < entries->count && heading[count].key) count++;
    self->line = heading->line;
    OD_TRY(od_status_prefix(sections++ == MAX_SECTIONS
                                ? MISTAKE("the file has over %d ops", MAX_SECTIONS)
                                : visit(user_data, heading, count, &self->line),
                            "[%s]", heading->value));
  }
  return sections ? OD_OK : MISTAKE("no op follows; start one with '[OpName]'");
}

od_status description_open_library(description *self, const entry *named, int flags,
                                   void **out_library) {
  const char *slash = strrchr(self->source, '/'), *wanted = named->value;
  const bool is_relative = *wanted != '/' && strchr(wanted, '/');
  const int folder_length = is_relative && slash ? (int)(slash + 1 - self->source) : 0;
  char path[PATH_MAX];
  self->line = named->line;
  if (snprintf(path, sizeof path, "%.*s%s", folder_length, self->source, wanted) >= PATH_MAX) {
    return MISTAKE("the library's path is too long");
  }
  *out_library = dlopen(path, RTLD_NOW | RTLD_NODELETE | flags);
  if (*out_library) return OD_OK;
  return od_errorf(OD_UNAVAILABLE, "cannot load the library: %s%s", dlerror(),
                   strchr(wanted, '/') ? "" : ". For a file beside this one, start with ./");
}

od_status description_end(description *self, od_status status) {
  entries_free(&self->entries);
  if (!self->line) return od_status_prefix(status, "%s", self->source);
  return od_status_prefix(status, "%s:%d", self->source, self->line);
}

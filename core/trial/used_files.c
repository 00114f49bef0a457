#include "core/trial/used_files.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

// False if there is no room.
static bool add_path(trial_file_list *files, const char *path) {
  // The plugin's own private copy has a name in /proc.
  if (!*path || strncmp(path, "/proc/", strlen("/proc/")) == 0) return true;
  char *end = files->paths;
  for (; *end; end += strlen(end) + 1) {
    if (strcmp(end, path) == 0) return true;
  }
  const size_t bytes = strlen(path) + 1;
  if ((size_t)(end - files->paths) + bytes + 2 > sizeof files->paths) return false;
  memcpy(end, path, bytes);
  return true;
}

static bool add_search_folders(trial_file_list *files, void *library) {
  Dl_serinfo size;
  if (dlinfo(library, RTLD_DI_SERINFOSIZE, &size) != 0) return false;
  Dl_serinfo *folders = calloc(1, sizeof size + size.dls_size);
  if (!folders) return false;
  *folders = size;
  bool is_complete = dlinfo(library, RTLD_DI_SERINFO, folders) == 0;
  const Dl_serpath *paths = folders->dls_serpath;
  for (unsigned i = 0; is_complete && i < folders->dls_cnt; i++) {
    is_complete = add_path(files, paths[i].dls_name);
  }
  free(folders);
  return is_complete;
}

void list_used_files(trial_file_list *out_files) {
  struct link_map *library = NULL;
  bool is_complete = dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, (void *)&library) == 0 &&
                     add_path(out_files, "/etc/ld.so.cache");
  for (; is_complete && library; library = library->l_next) {
    // The program has no name, and the kernel's vDSO has no folder.
    if (!strchr(library->l_name, '/')) continue;
    // In glibc, a handle is the library's link map.
    is_complete = add_path(out_files, library->l_name) && add_search_folders(out_files, library);
  }
  if (!is_complete) out_files->paths[0] = '\0';
}

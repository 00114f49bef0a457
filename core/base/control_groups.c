#include "core/base/control_groups.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct limit_search {
  const char *root;
  const char *controller;  // Its name in version 1.
  // The limit that the group in `folder` sets; zero if it sets none.
  int64_t (*read_limit)(const char *folder, bool is_version_1);
  int64_t lowest;
} limit_search;

static FILE *open_in(const char *folder, const char *name) {
  char *path;
  if (asprintf(&path, "%s/%s", folder, name) < 0) return NULL;
  FILE *file = fopen(path, "re");
  free(path);
  return file;
}

// The number at `position` in the file's first line. Zero for "max", and for a missing file.
static int64_t read_number(const char *folder, const char *name, int position) {
  char line[64] = "";
  FILE *file = open_in(folder, name);
  if (!file) return 0;
  const char *number = fgets(line, sizeof line, file);
  (void)fclose(file);
  if (number && position) number = strchr(number, ' ');
  return number ? strtoll(number, NULL, 10) : 0;
}

static int64_t read_processors(const char *folder, bool is_version_1) {
  const int64_t quota = read_number(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
  if (quota <= 0) return 0;
  const int64_t period = is_version_1 ? read_number(folder, "cpu.cfs_period_us", 0)
                                      : read_number(folder, "cpu.max", 1);
  return period > 0 ? (quota - 1) / period + 1 : 0;
}

static int64_t read_memory(const char *folder, bool is_version_1) {
  return read_number(folder, is_version_1 ? "memory.limit_in_bytes" : "memory.max", 0);
}

// Visits the group, which is a path below `mount`, and each group above it.
static void climb(limit_search *self, const char *mount, const char *group, bool is_version_1) {
  char *folder;
  if (asprintf(&folder, "%s%s%s", self->root, mount, strcmp(group, "/") ? group : "") < 0) return;
  for (char *below = folder + strlen(self->root) + strlen(mount), *slash = below; slash;) {
    const int64_t limit = self->read_limit(folder, is_version_1);
    if (limit > 0 && limit < self->lowest) self->lowest = limit;
    slash = strrchr(below, '/');
    if (slash) *slash = '\0';
  }
  free(folder);
}

static bool list_has(const char *list, const char *name) {
  for (size_t length; *list; list += length + (list[length] == ',')) {
    length = strcspn(list, ",\n");
    if (length == strlen(name) && memcmp(list, name, length) == 0) return true;
    if (list[length] != ',') break;
  }
  return false;
}

// A line of mountinfo is "ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE OPTIONS". In a
// container, ROOT is often the container's own group, which the process's path then starts with.
static void climb_mount(limit_search *self, char *line, const char *group, bool is_version_1) {
  const char *type = strstr(line, is_version_1 ? " - cgroup " : " - cgroup2 ");
  if (!type || (is_version_1 && !list_has(strrchr(type, ' ') + 1, self->controller))) return;
  char *fields[5];
  for (int i = 0; i < 5; i++) fields[i] = strsep(&line, " ");
  if (!fields[4]) return;
  const size_t skipped = strcmp(fields[3], "/") ? strlen(fields[3]) : 0;
  if (strncmp(group, fields[3], skipped) == 0 && (group[skipped] == '/' || !group[skipped])) {
    climb(self, fields[4], group + skipped, is_version_1);
  }
}

static void climb_hierarchy(limit_search *self, const char *group, bool is_version_1) {
  char usual[64];
  (void)snprintf(usual, sizeof usual, "/sys/fs/cgroup%s%s", is_version_1 ? "/" : "",
                 is_version_1 ? self->controller : "");
  climb(self, usual, group, is_version_1);
  FILE *mounts = strcmp(group, "/") ? open_in(self->root, "proc/self/mountinfo") : NULL;
  if (!mounts) return;
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, mounts) > 0;) {
    climb_mount(self, line, group, is_version_1);
  }
  free(line);
  (void)fclose(mounts);
}

// A line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". Version 2 lists no controllers.
static int64_t find_limit(limit_search self) {
  FILE *groups = open_in(self.root, "proc/self/cgroup");
  if (!groups) {
    climb_hierarchy(&self, "/", true);
    climb_hierarchy(&self, "/", false);
    return self.lowest;
  }
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, groups) > 0;) {
    char *rest = line;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    const char *group = strsep(&rest, "\n");
    if (group && (!*controllers || list_has(controllers, self.controller))) {
      climb_hierarchy(&self, group, *controllers);
    }
  }
  free(line);
  (void)fclose(groups);
  return self.lowest;
}

int64_t control_groups_limit_processors(const char *root, int64_t count) {
  return find_limit((limit_search){root, "cpu", read_processors, count});
}

int64_t control_groups_limit_memory(const char *root, int64_t bytes) {
  return find_limit((limit_search){root, "memory", read_memory, bytes});
}

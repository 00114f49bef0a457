#include "core/loader/trial_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/base/containers.h"
#include "core/base/machine.h"
#include "core/loader/identity.h"
#include "core/loader/paths.h"

// Only as much of the list is stored as is used.
typedef struct record {
  uint64_t checksum;  // Of the conditions, the paths, and the identities of the files.
  trial_file_list files;
} record;

typedef struct list_summary {
  uint64_t checksum;
  size_t bytes;  // Of the record.
  int64_t last_change_ns;
} list_summary;

// The last two bytes of the list are zeros.
static list_summary summarize(uint64_t conditions, const trial_file_list *files) {
  list_summary summary = {.checksum = conditions};
  const char *path = files->paths;
  for (; *path; path += strlen(path) + 1) {
    const file_identity identity = identity_at(path);
    summary.checksum = identity_hash(hash_word(summary.checksum, hash_name(path)), identity);
    if (identity.changed_ns > summary.last_change_ns) summary.last_change_ns = identity.changed_ns;
  }
  summary.bytes = offsetof(record, files) + (size_t)(path - files->paths);
  return summary;
}

static bool path_of_record(const char *plugin_path, char path[PATH_MAX]) {
  char below[64];
  (void)snprintf(below, sizeof below, "opdock/verdicts/%016" PRIx64, hash_name(plugin_path));
  return path_of_user("XDG_CACHE_HOME", ".cache", below, path);
}

// Opens the file only if this user owns it. Another user's record could claim that any plugin had
// passed.
static int open_own(const char *path, int flags) {
  const int file = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
  struct stat facts;
  if (file < 0 ||
      (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid())) {
    return file;
  }
  close(file);
  return -1;
}

bool trial_cache_has_pass(const char *path, uint64_t conditions) {
  char place[PATH_MAX];
  const int file = path_of_record(path, place) ? open_own(place, O_RDONLY) : -1;
  if (file < 0) return false;
  record *stored = calloc(1, sizeof *stored);
  const bool has_pass = stored && read(file, stored, sizeof *stored - 2) > 0 &&
                        *stored->files.paths &&
                        stored->checksum == summarize(conditions, &stored->files).checksum;
  close(file);
  free(stored);
  return has_pass;
}

static void make_folders_of(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    (void)mkdir(path, 0700);
  }
}

void trial_cache_add_pass(const char *path, uint64_t conditions, const trial_file_list *files,
                          int64_t started_ns) {
  const list_summary summary = summarize(conditions, files);
  char place[PATH_MAX];
  if (summary.last_change_ns >= started_ns || !path_of_record(path, place) ||
      !machine_allows_file_of(summary.bytes)) {
    return;
  }
  make_folders_of(place);
  const int file = open_own(place, O_WRONLY | O_CREAT | O_TRUNC);
  if (file < 0) return;
  const struct iovec parts[] = {{(void *)&summary.checksum, sizeof summary.checksum},
                                {(void *)files, summary.bytes - offsetof(record, files)}};
  if (writev(file, parts, 2) != (ssize_t)summary.bytes) (void)unlink(place);
  close(file);
}

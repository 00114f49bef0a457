#include "core/loader/verdicts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/containers.h"
#include "core/base/machine.h"
#include "core/loader/places.h"

typedef struct record {
  uint64_t checksum;  // Of the conditions and the rest.
  verdict outcome;
} record;

static uint64_t checksum_of(uint64_t conditions, const verdict *outcome) {
  return hash_word(hash_word(conditions, (uint64_t)outcome->code), hash_name(outcome->cause));
}

static bool path_of_record(const char *plugin_path, char path[PATH_MAX]) {
  char below[64];
  (void)snprintf(below, sizeof below, "opdock/verdicts/%016" PRIx64, hash_name(plugin_path));
  return place_of_user("XDG_CACHE_HOME", ".cache", below, path);
}

// Another user's file could vouch for anything.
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

bool verdict_recall(const char *path, uint64_t conditions, verdict *out_verdict) {
  char place[PATH_MAX];
  const int file = path_of_record(path, place) ? open_own(place, O_RDONLY) : -1;
  if (file < 0) return false;
  record stored;
  const bool is_whole = read(file, &stored, sizeof stored) == sizeof stored;
  close(file);
  if (!is_whole || !memchr(stored.outcome.cause, 0, sizeof stored.outcome.cause)) return false;
  *out_verdict = stored.outcome;
  return stored.checksum == checksum_of(conditions, &stored.outcome);
}

static void make_folders_of(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    (void)mkdir(path, 0700);
  }
}

void verdict_remember(const char *path, uint64_t conditions, const verdict *outcome) {
  char place[PATH_MAX];
  if (!path_of_record(path, place) || !machine_allows_file_of(sizeof(record))) return;
  make_folders_of(place);
  const int file = open_own(place, O_WRONLY | O_CREAT);
  if (file < 0) return;
  const record stored = {checksum_of(conditions, outcome), *outcome};
  if (write(file, &stored, sizeof stored) != sizeof stored) (void)unlink(place);
  close(file);
}

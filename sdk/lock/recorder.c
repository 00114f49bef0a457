#include "sdk/lock/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdk/lock/call_text.h"
#include "sdk/lock/calls_file.h"

enum { MOST_DISTINCT_CALLS = 100000 };

static const char heading[] = "opdock calls 1\n";

typedef struct tally {
  char *text;
  int64_t written, unwritten;
  struct tally *next;
} tally;

struct recorder {
  char path[PATH_MAX];
  void *tree;  // Of the tallies, for tsearch.
  tally *tallies;
  int64_t tally_count;
  recorder *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // Guards every recorder.
static recorder *recorders;

// A merge replaces the file, so whoever waited for the old one must open it again. Null on failure.
static FILE *open_locked(const char *path) {
  for (;;) {
    FILE *file = fopen(path, "ae");
    struct stat held, named;
    if (!file) return NULL;
    while (flock(fileno(file), LOCK_EX) != 0 && errno == EINTR) continue;
    if (fstat(fileno(file), &held) != 0 || !S_ISREG(held.st_mode)) {
      fclose(file);
      errno = EINVAL;
      return NULL;
    }
    if (stat(path, &named) == 0 && named.st_ino == held.st_ino && named.st_dev == held.st_dev) {
      if (!held.st_size) fputs(heading, file);
      return file;
    }
    fclose(file);
  }
}

static void write_tally(FILE *file, tally *each) {
  if (each->unwritten) fprintf(file, "%" PRId64 " %s\n", each->unwritten, each->text);
  each->written += each->unwritten;
  each->unwritten = 0;
}

// If this fails, the file stays as it is, which reads the same.
static void merge_lines(const char *path, mode_t mode) {
  arena memory = {0};
  counted_text *lines = NULL;
  int64_t count = 0;
  char *temporary = (char *)arena_format(&memory, "%s.XXXXXX", path);
  od_status status = record_read_lines(&memory, path, &lines, &count);
  const int descriptor = status || !temporary ? -1 : mkostemp(temporary, O_CLOEXEC);
  FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (out) {
    fputs(heading, out);
    for (int64_t i = 0; i < count; i++)
      fprintf(out, "%" PRId64 " %s\n", lines[i].count, lines[i].text);
    const bool is_whole = fchmod(descriptor, mode) == 0 && !ferror(out);
    if (fclose(out) != 0 || !is_whole || rename(temporary, path) != 0) unlink(temporary);
  } else if (descriptor >= 0) {
    close(descriptor);
    unlink(temporary);
  }
  od_status_free(status);
  arena_free(&memory);
}

static void write_all(const recorder *self) {
  FILE *file = self->tallies ? open_locked(self->path) : NULL;
  if (!file) return;
  for (tally *each = self->tallies; each; each = each->next) write_tally(file, each);
  struct stat facts;
  if (fflush(file) == 0 && fstat(fileno(file), &facts) == 0)
    merge_lines(self->path, facts.st_mode & ACCESSPERMS);
  fclose(file);
}

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

// The parent will write the calls that it has counted.
static void start_child(void) {
  for (const recorder *self = recorders; self; self = self->next) {
    for (tally *each = self->tallies; each; each = each->next) each->written = each->unwritten = 0;
  }
  drop_lock();
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(take_lock, drop_lock, start_child);
}

// A framework's context is never released.
__attribute__((destructor)) static void write_at_exit(void) {
  take_lock();
  for (const recorder *self = recorders; self; self = self->next) write_all(self);
  drop_lock();
}

// The path becomes absolute, since the host may change its folder.
static od_status check_file(const char *path, char out_path[PATH_MAX]) {
  FILE *file = open_locked(path);
  if (!file || fflush(file) != 0 || !realpath(path, out_path)) {
    od_status status =
        od_errorf(OD_FAILED_PRECONDITION, "%s: it cannot be written: %s", path, strerror(errno));
    if (file) fclose(file);
    return status;
  }
  arena memory = {0};
  od_status status = word_file_read(&memory, path, "calls", &(word_file){0});
  arena_free(&memory);
  fclose(file);
  return status;
}

od_status recorder_open(const char *path, recorder **out_recorder) {
  recorder *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  take_lock();
  od_status status = check_file(path, self->path);
  if (!status) {
    self->next = recorders;
    *out_recorder = recorders = self;
  }
  drop_lock();
  if (status) free(self);
  return od_status_prefix(status, "the record");
}

static int compare_tallies(const void *a, const void *b) {
  return strcmp(((const tally *)a)->text, ((const tally *)b)->text);
}

// It takes `text`. Null if there is no room for another.
static tally *find_or_add(recorder *self, char *text) {
  tally *const *found = (tally *const *)tfind(&(tally){.text = text}, &self->tree, compare_tallies);
  tally *added = found || self->tally_count == MOST_DISTINCT_CALLS ? NULL : malloc(sizeof *added);
  if (added) *added = (tally){.text = text, .next = self->tallies};
  if (added && tsearch(added, &self->tree, compare_tallies)) {
    self->tally_count++;
    return self->tallies = added;
  }
  free(added);
  free(text);
  return found ? *found : NULL;
}

void recorder_add(recorder *self, const od_observed_call *const *calls, int64_t count) {
  char *text = observed_text(calls, count);
  if (!text) return;
  take_lock();
  tally *counted = find_or_add(self, text);
  FILE *file = counted && ++counted->unwritten > counted->written ? open_locked(self->path) : NULL;
  if (file) {
    write_tally(file, counted);
    fclose(file);
  }
  drop_lock();
}

static void free_tally(void *each) {
  free(((tally *)each)->text);
  free(each);
}

void recorder_close(recorder *self) {
  if (!self) return;
  take_lock();
  write_all(self);
  recorder **link = &recorders;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  drop_lock();
  tdestroy(self->tree, free_tally);
  free(self);
}

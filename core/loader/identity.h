// A file's identity: the parts of `stat` that change when the file is replaced or written.
#ifndef CORE_LOADER_IDENTITY_H_
#define CORE_LOADER_IDENTITY_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "core/base/containers.h"

// It has no padding. All zeros is no file.
typedef struct file_identity {
  uint64_t device, inode, size;
  int64_t modified_ns, changed_ns;
} file_identity;

static inline int64_t nanoseconds_of(struct timespec time) {
  return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline file_identity identity_of(const struct stat *facts) {
  return (file_identity){facts->st_dev, facts->st_ino, (uint64_t)facts->st_size,
                         nanoseconds_of(facts->st_mtim), nanoseconds_of(facts->st_ctim)};
}

static inline file_identity identity_at(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 ? identity_of(&facts) : (file_identity){0};
}

static inline bool is_same_file(file_identity a, file_identity b) {
  return a.device == b.device && a.inode == b.inode;
}

// Whether they are the same file in the same state.
static inline bool identities_match(file_identity a, file_identity b) {
  return memcmp(&a, &b, sizeof a) == 0;
}

static inline uint64_t identity_hash(uint64_t hash, file_identity identity) {
  uint64_t words[sizeof identity / sizeof hash];
  memcpy(words, &identity, sizeof words);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = hash_word(hash, words[i]);
  return hash;
}

// The time that a file would get if it changed now.
static inline int64_t file_clock_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanoseconds_of(now);
}

// Whether any later change will alter the identity. File times advance in ticks, so a file that
// changed in this tick could change again unseen.
static inline bool identity_is_settled(file_identity identity) {
  return file_clock_ns() != identity.changed_ns;
}

#endif  // CORE_LOADER_IDENTITY_H_

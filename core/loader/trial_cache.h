// The trials that plugins have passed, in the user's cache folder: one small file for each path.
// Each carries a checksum, so one that is torn, damaged or missing only means another trial.
//
// A failure is never remembered. Its cause, such as a missing library or a busy machine, may be
// gone by the next time without any file showing it.
#ifndef CORE_LOADER_TRIAL_CACHE_H_
#define CORE_LOADER_TRIAL_CACHE_H_

#include <stdbool.h>
#include <stdint.h>

enum { TRIAL_FILE_LIST_BYTES = 60 << 10 };

// The libraries that a trial mapped, and the folders that were searched for them. Each path ends in
// a zero byte, and an empty one ends the list.
typedef struct trial_file_list {
  char paths[TRIAL_FILE_LIST_BYTES];
} trial_file_list;

// Whether the plugin passed under these conditions, and no file that its trial used has changed
// since. `conditions` is a hash of all else that the outcome depends on.
bool trial_cache_has_pass(const char *path, uint64_t conditions);

// Does nothing if one of the files has changed since `started_ns`, on the coarse real-time clock.
void trial_cache_add_pass(const char *path, uint64_t conditions, const trial_file_list *files,
                          int64_t started_ns);

#endif  // CORE_LOADER_TRIAL_CACHE_H_

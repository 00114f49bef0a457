// Whole files in memory, and telling what kind of file some bytes are.
#ifndef SDK_MODEL_FILE_H_
#define SDK_MODEL_FILE_H_

#include "opdock/types.h"

// Reads a file or a pipe into memory that the caller frees. An error gives the cause alone.
OD_MUST_USE od_status file_read(const char *path, uint64_t most_bytes, char **out_bytes,
                                uint64_t *out_size);

// The error for the current `errno`.
__attribute__((returns_nonnull)) OD_MUST_USE od_status file_error(const char *doing);

bool file_is_lfs_pointer(const char *bytes, uint64_t size);

// "a Git LFS pointer" and so on, from a well-known start; otherwise null.
const char *file_kind(const char *bytes, uint64_t size);

#endif  // SDK_MODEL_FILE_H_

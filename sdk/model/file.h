// Reads whole files, and recognises common file formats.
#ifndef SDK_MODEL_FILE_H_
#define SDK_MODEL_FILE_H_

#include "opdock/types.h"

// Reads a file or a pipe into memory that the caller frees. An error gives the cause, but not the
// path.
OD_MUST_USE od_status file_read(const char *path, uint64_t most_bytes, char **out_bytes,
                                uint64_t *out_size);

// The error for the current `errno`.
__attribute__((returns_nonnull)) OD_MUST_USE od_status file_error(const char *doing);

bool file_is_lfs_pointer(const char *bytes, uint64_t size);

// Describes a file from its first bytes, as in "a Git LFS pointer". Null if the format is not
// recognised.
const char *file_kind(const char *bytes, uint64_t size);

#endif  // SDK_MODEL_FILE_H_

// A set of files that are all replaced, or all left as they were, even if a signal ends the
// process.
//
// Each is written beside its final place and renamed when all are whole. A symbolic link is
// followed, and a replaced file keeps its permissions. What cannot be replaced, such as a pipe or
// /dev/stdout, is kept in memory, and written only once all the rest is ready.
#ifndef SDK_CLI_OUTPUT_FILES_H_
#define SDK_CLI_OUTPUT_FILES_H_

#include "opdock/status.h"

typedef struct output_files output_files;

typedef od_status (*write_fn)(const void *content, FILE *stream);

// Checks that each path can be written and that no two are one file, but changes nothing. A null
// path is skipped. The paths must outlive the set.
od_status output_files_create(const char *const *paths, int64_t count, output_files **out_files);

// Makes the content of path `index`. `writer` need not check the stream for errors.
od_status output_files_write(output_files *files, int64_t index, write_fn writer,
                             const void *content);

// Puts every file, all of which have been written, in its place.
od_status output_files_commit(output_files *files);

// Removes what was not committed. Accepts null.
void output_files_free(output_files *files);

#endif  // SDK_CLI_OUTPUT_FILES_H_

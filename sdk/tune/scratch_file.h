// Files in memory, which child processes open by name and which cannot be left behind.
#ifndef SDK_TUNE_SCRATCH_FILE_H_
#define SDK_TUNE_SCRATCH_FILE_H_

#include "opdock/status.h"

typedef struct scratch_file {
  FILE *stream;  // The holder closes it.
  char path[48];
} scratch_file;

OD_MUST_USE od_status scratch_file_open(scratch_file *out);

#endif  // SDK_TUNE_SCRATCH_FILE_H_

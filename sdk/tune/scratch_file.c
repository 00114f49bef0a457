#include "sdk/tune/scratch_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sdk/cli/text.h"

od_status scratch_file_open(scratch_file *out) {
  const int file = memfd_create("opdock", 0);
  out->stream = file < 0 ? NULL : fdopen(file, "w+");
  if (!out->stream) return file_error(errno, "make", "a file in memory");
  snprintf(out->path, sizeof out->path, "/proc/self/fd/%d", file);
  return OD_OK;
}

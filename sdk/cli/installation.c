#include "sdk/cli/installation.h"

#include <errno.h>

#include "sdk/cli/text.h"

od_status installed_path(const char *relative, char out_path[PATH_MAX]) {
  char path[2 * PATH_MAX];
  if (!realpath("/proc/self/exe", path)) return file_error(errno, "find", "this program");
  snprintf(strrchr(path, '/') + 1, PATH_MAX, "%s", relative);
  if (realpath(path, out_path)) return OD_OK;
  return od_status_prefix(file_error(errno, "find", path), "the installation is incomplete");
}

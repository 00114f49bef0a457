// Finding the other files of an installation, which can be moved as a whole.
#ifndef SDK_CLI_INSTALLATION_H_
#define SDK_CLI_INSTALLATION_H_

#include <limits.h>

#include "opdock/status.h"

// The real path of `relative`, which starts from the folder of the running program.
od_status installed_path(const char *relative, char out_path[PATH_MAX]);

#endif  // SDK_CLI_INSTALLATION_H_

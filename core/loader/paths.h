// Where the installation and the user keep things.
#ifndef CORE_LOADER_PATHS_H_
#define CORE_LOADER_PATHS_H_

#include <limits.h>

#include "core/base/arena.h"

// A plugin may be mapped long after the working directory has changed, and dlopen searches the
// library path for a name without a slash. Links are kept, for the sake of $ORIGIN and messages.
OD_MUST_USE od_status path_absolute(arena *memory, const char *path, const char **out_path);

// The next two are false if there is no such place.

// `below` the folder that an XDG variable names, or else below `usual` in the home folder. A setuid
// process has neither.
bool path_of_user(const char *variable, const char *usual, const char *below, char path[PATH_MAX]);

// `below` the folder that holds this library. If it is not there, and the library was loaded
// through a link, it is below the folder of the real file.
bool path_beside_library(const char *below, char path[PATH_MAX]);

#define INSTALLED_PLUGINS "opdock/plugins"

#endif  // CORE_LOADER_PATHS_H_

// Where the installation and the user keep things.
#ifndef CORE_LOADER_PATHS_H_
#define CORE_LOADER_PATHS_H_

#include <limits.h>

#include "core/base/arena.h"

// Makes a path absolute. A plugin may be mapped long after the working directory has changed, and
// dlopen would search for a name that has no slash. Symbolic links are not resolved, so that
// $ORIGIN and messages use the path that the user gave.
OD_MUST_USE od_status path_absolute(arena *memory, const char *path, const char **out_path);

// The next two return false if they cannot form the path.

// The path `below` the folder that the XDG variable names, or else below `usual` in the home
// folder. A setuid process has neither.
bool path_of_user(const char *variable, const char *usual, const char *below, char path[PATH_MAX]);

// The path `below` the folder that holds this library. If nothing is there, and the library was
// loaded through a symbolic link, the path is below the folder of the real file.
bool path_beside_library(const char *below, char path[PATH_MAX]);

#define INSTALLED_PLUGINS "opdock/plugins"

#endif  // CORE_LOADER_PATHS_H_

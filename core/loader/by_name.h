// Finds a plugin that a host gives by its name rather than its path.
#ifndef CORE_LOADER_BY_NAME_H_
#define CORE_LOADER_BY_NAME_H_

#include "core/loader/catalog.h"

// It is a name if it has no '/', does not end in ".so", and is not a file in the working directory.
bool is_plugin_name(const char *given);

// Loads the best of the builds that were discovered. An unknown name's error lists the known ones.
OD_MUST_USE od_status load_plugin_by_name(catalog *known, const char *name, plugin **out_plugin);

#endif  // CORE_LOADER_BY_NAME_H_

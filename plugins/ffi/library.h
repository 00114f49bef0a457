// Opening the library that a file names, and finding its functions.
#ifndef PLUGINS_FFI_LIBRARY_H_
#define PLUGINS_FFI_LIBRARY_H_

#include "plugins/ffi/binding.h"

// A relative path starts from the folder of `source`. Failure is UNAVAILABLE. The handle needs
// dlclose, but the library stays mapped: it may have started threads.
od_status library_open(const char *wanted, const char *source, void **out_library);

// Sets the function, and its interface for libffi.
od_status library_bind(void *library, binding *op);

#endif  // PLUGINS_FFI_LIBRARY_H_

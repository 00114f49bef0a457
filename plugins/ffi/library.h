// Finding a library's functions.
#ifndef PLUGINS_FFI_LIBRARY_H_
#define PLUGINS_FFI_LIBRARY_H_

#include "plugins/ffi/binding.h"

// Sets the function, and its interface for libffi.
od_status library_bind(void *library, binding *op);

#endif  // PLUGINS_FFI_LIBRARY_H_

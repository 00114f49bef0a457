// Finds out, from the dynamic sections of a mapped library and of those that it needs, whether it
// can be unmapped or mapped twice.
#ifndef CORE_LOADER_LIBRARY_TRAITS_H_
#define CORE_LOADER_LIBRARY_TRAITS_H_

#include <stdbool.h>

typedef struct library_traits {
  bool is_nodelete;  // It was linked with -z nodelete.
  // It imports a function that can make its code run later, outside any call from opdock: one that
  // starts a thread, or sets a signal handler, a timer or a thread's destructor.
  bool may_leave_threads;
  // Each mapping takes a part of the small fixed reserve of thread-local storage.
  bool has_static_tls;
} library_traits;

// `handle` is from dlopen.
library_traits library_inspect(void *handle);

#endif  // CORE_LOADER_LIBRARY_TRAITS_H_

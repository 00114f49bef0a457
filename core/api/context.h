// A context: the parts that the layers below work on, put together.
#ifndef CORE_API_CONTEXT_H_
#define CORE_API_CONTEXT_H_

#include "core/dispatch/eager.h"

struct od_context {
  // It comes first, so that a pointer to it converts to one to the context. It holds the reference
  // count.
  dispatcher dispatcher;
  eager_state eager;
  catalog catalog;
};

// The functions that plugins call.
extern const od_host host_table;

#endif  // CORE_API_CONTEXT_H_

// Gives a context its dispatch hooks: the host's own, or those of libopdock_lock.so, which reads
// locks and writes records.
#ifndef CORE_LOADER_HOOKS_H_
#define CORE_LOADER_HOOKS_H_

#include "opdock/context.h"
#include "opdock/hooks.h"

// Leaves `*out_hooks` all zeros if the context needs none. Otherwise they need their `release`.
OD_MUST_USE od_status hooks_from(const od_context_options *options, od_dispatch_hooks *out_hooks);

// What that library exports. Either path may be "".
typedef od_status (*lock_library_fn)(const char *lock_path, const char *record_path,
                                     od_dispatch_hooks *out_hooks);

#endif  // CORE_LOADER_HOOKS_H_

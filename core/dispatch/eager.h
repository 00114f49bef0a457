// Running an op by name.
#ifndef CORE_DISPATCH_EAGER_H_
#define CORE_DISPATCH_EAGER_H_

#include "core/dispatch/kernel_cache.h"
#include "opdock/store.h"

// What a context keeps for its calls by name.
typedef struct eager_state {
  dispatcher *dispatcher;
  kernel_cache *cache;
  od_store *store;  // Prepared ops share it.
} eager_state;

// As od_run.
OD_MUST_USE od_status eager_run(const eager_state *self, const od_op_call *call,
                                const od_tensor *const *inputs, int64_t input_count,
                                od_tensor **outputs, int64_t *output_count);

#endif  // CORE_DISPATCH_EAGER_H_

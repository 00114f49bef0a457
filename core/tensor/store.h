// The core's side of a store.
#ifndef CORE_TENSOR_STORE_H_
#define CORE_TENSOR_STORE_H_

#include "opdock/store.h"

od_store *store_retain(od_store *store);

// False for null.
bool store_is_frozen(od_store *store);

// A new reference to the resource of this name. If there is none, `offered` becomes it.
OD_MUST_USE od_status store_share(od_store *store, const char *name, od_tensor *offered,
                                  od_tensor **out_resource);

#endif  // CORE_TENSOR_STORE_H_

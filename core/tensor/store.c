#include "core/tensor/store.h"

#include "core/base/containers.h"
#include "core/base/mutex.h"
#include "core/tensor/tensor.h"

struct od_store {
  refcount references;
  atomic_bool is_frozen;
  mutex lock;
  name_map resources;
  arena memory;  // Holds the names, and a reference to each resource.
};

od_status od_store_create(od_store **out_store) {
  od_store *store = *out_store = calloc(1, sizeof *store);
  if (!store) return od_out_of_memory();
  atomic_init(&store->references, 1);
  return OD_OK;
}

od_store *store_retain(od_store *store) {
  refcount_add(&store->references);
  return store;
}

void od_store_release(od_store *store) {
  if (!store || !refcount_drop(&store->references)) return;
  map_free(&store->resources);
  arena_free(&store->memory);
  free(store);
}

void od_store_freeze(od_store *store) {
  if (!mutex_lock_unless_abandoned(&store->lock)) return;  // Every later use of the store fails.
  for (int64_t i = 0; !store->is_frozen && i < store->resources.capacity; i++) {
    od_tensor *resource = store->resources.slots[i].value;
    if (resource) resource->flags |= OD_TENSOR_READ_ONLY;
  }
  store->is_frozen = true;
  mutex_unlock_briefly(&store->lock);
}

bool store_is_frozen(od_store *store) { return store && store->is_frozen; }

static od_status add_resource(od_store *store, const char *name, od_tensor *resource) {
  const char *key = arena_text(&store->memory, name);
  if (!key) return od_out_of_memory();
  OD_TRY(tensor_release_with(&store->memory, od_tensor_retain(resource)));
  if (store->is_frozen) resource->flags |= OD_TENSOR_READ_ONLY;
  return map_insert(&store->resources, key, resource);
}

od_status store_share(od_store *store, const char *name, od_tensor *offered,
                      od_tensor **out_resource) {
  *out_resource = NULL;
  OD_TRY(mutex_lock_briefly(&store->lock, "this store"));
  od_tensor *found = map_find(&store->resources, name);
  od_status status = found ? OD_OK : add_resource(store, name, offered);
  mutex_unlock_briefly(&store->lock);
  *out_resource = status ? NULL : od_tensor_retain(found ? found : offered);
  return status;
}

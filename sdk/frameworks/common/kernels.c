#include "sdk/frameworks/common/kernels.h"

#include <sys/queue.h>

#include "sdk/frameworks/common/kernel_key.h"

enum { BUCKETS = 256, LOCKS = 16, USUAL_KEY_WORDS = 48 };

struct cached_kernel {
  LIST_ENTRY(cached_kernel) in_bucket;
  TAILQ_ENTRY(cached_kernel) by_age;
  kernel_cache *cache;
  int64_t users;
  stream_binding *binding;
  od_prepared *prepared;
  size_t length;
  uint64_t key[];
};

struct kernel_cache {
  pthread_mutex_t *lock;  // Guards the rest, and each kernel's links and users.
  int64_t count;
  TAILQ_HEAD(, cached_kernel) by_age;  // The least recently used comes first.
  LIST_HEAD(, cached_kernel) buckets[BUCKETS];
};

// All caches share a fixed set of locks, so that a fork handler can take every one and the child
// inherits consistent caches. No plugin's code runs while one is held.
static struct { _Alignas(64) pthread_mutex_t mutex; } locks[LOCKS];

static void lock_all(void) {
  for (int i = 0; i < LOCKS; i++) pthread_mutex_lock(&locks[i].mutex);
}

static void unlock_all(void) {
  for (int i = 0; i < LOCKS; i++) pthread_mutex_unlock(&locks[i].mutex);
}

__attribute__((constructor)) static void set_up_locks(void) {
  for (int i = 0; i < LOCKS; i++) pthread_mutex_init(&locks[i].mutex, NULL);
  pthread_atfork(lock_all, unlock_all, unlock_all);
}

static bool is_stateful(const od_bridge_op *op) { return op->schema->flags & OD_OP_STATEFUL; }

od_status kernel_cache_create(kernel_cache **out_cache) {
  static _Atomic unsigned created;
  kernel_cache *self = *out_cache = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->lock = &locks[created++ % LOCKS].mutex;
  TAILQ_INIT(&self->by_age);
  return OD_OK;
}

od_status kernel_cache_for_node(const od_bridge_op *op, kernel_cache **out_cache) {
  *out_cache = NULL;
  return is_stateful(op) ? kernel_cache_create(out_cache) : OD_OK;
}

static void destroy_kernel(cached_kernel *kernel) {
  binding_release_prepared(kernel->binding, kernel->prepared);
  free(kernel);
}

void kernel_cache_destroy(kernel_cache *self) {
  for (cached_kernel *each = self ? TAILQ_FIRST(&self->by_age) : NULL, *next; each; each = next) {
    next = TAILQ_NEXT(each, by_age);
    destroy_kernel(each);
  }
  free(self);
}

static od_status prepare(const bridge_call *call, bool is_sized, od_prepared **out_prepared) {
  od_tensor_spec *specs = ARENA_NEW(call->memory, od_tensor_spec, call->input_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < call->input_count; i++) {
    const bridge_input *input = &call->inputs[i];
    specs[i] = (od_tensor_spec){input->dtype, is_sized ? input->shape : od_shape_unknown(), NULL};
  }
  od_attr *attrs = ARENA_NEW(call->memory, od_attr, call->attr_count + 1);
  if (!attrs) return od_out_of_memory();
  for (int64_t i = 0; i < call->attr_count; i++) attrs[i] = call->attrs[i];
  attrs[call->attr_count] = od_attr_string("_kernel", call->op->label);
  const od_op_call request = {.struct_size = sizeof request,
                              .flags = OD_NO_FALLBACK,
                              .op = call->op->schema->name,
                              .attrs = attrs,
                              .attr_count = call->attr_count + (*call->op->label != 0),
                              .stream = call->binding ? call->binding->stream : NULL};
  return od_prepare(call->op->context, &request, specs, call->input_count, out_prepared);
}

// Call it with the lock held. Gives null if the cache has no such kernel.
static cached_kernel *acquire_cached(kernel_cache *self, const kernel_key *key) {
  cached_kernel *each = LIST_FIRST(&self->buckets[key->hash % BUCKETS]);
  while (each && (each->length != key->length ||
                  memcmp(each->key, key->words, key->length * sizeof(uint64_t)) != 0)) {
    each = LIST_NEXT(each, in_bucket);
  }
  if (!each) return NULL;
  each->users++;
  TAILQ_REMOVE(&self->by_age, each, by_age);
  TAILQ_INSERT_TAIL(&self->by_age, each, by_age);
  return each;
}

// Adds `made`, unless another thread has added a kernel with the same key. Returns null if the
// cache is full.
static cached_kernel *acquire_or_add(cached_kernel *made, const kernel_key *key, bool may_evict) {
  kernel_cache *self = made->cache;
  pthread_mutex_lock(self->lock);
  cached_kernel *taken = acquire_cached(self, key);
  if (!taken && (may_evict || self->count < MAX_CACHED_KERNELS)) {
    taken = made;
    self->count++;
    LIST_INSERT_HEAD(&self->buckets[key->hash % BUCKETS], made, in_bucket);
    TAILQ_INSERT_TAIL(&self->by_age, made, by_age);
  }
  pthread_mutex_unlock(self->lock);
  return taken;
}

static od_status acquire_new(kernel_cache *self, const bridge_call *call, bool is_sized,
                             const kernel_key *key, cached_kernel **out_kernel) {
  cached_kernel *made = malloc(sizeof *made + key->length * sizeof(uint64_t));
  if (!made) return od_out_of_memory();
  *made =
      (cached_kernel){.cache = self, .users = 1, .binding = call->binding, .length = key->length};
  memcpy(made->key, key->words, key->length * sizeof(uint64_t));
  od_status status = prepare(call, is_sized, &made->prepared);
  if (!status) *out_kernel = acquire_or_add(made, key, !is_stateful(call->op));
  if (*out_kernel == made) return OD_OK;
  od_prepared_release(made->prepared);
  free(made);
  if (status || *out_kernel) return status;
  return od_errorf(OD_RESOURCE_EXHAUSTED,
                   "%s: it already keeps a state for %d sets of attributes and dtypes",
                   call->op->schema->name, MAX_CACHED_KERNELS);
}

od_status kernel_acquire(const bridge_call *call, cached_kernel **out_kernel,
                         od_prepared **out_prepared) {
  kernel_cache *self = call->node_kernels ? call->node_kernels : call->op->kernels;
  const bool is_sized = !is_stateful(call->op) && !call->binding;
  uint64_t usual[USUAL_KEY_WORDS];
  kernel_key key = kernel_key_write(call, is_sized, usual, USUAL_KEY_WORDS);
  if (key.length > key.capacity) {
    uint64_t *larger = ARENA_NEW(call->memory, uint64_t, key.length);
    if (!larger) return od_out_of_memory();
    key = kernel_key_write(call, is_sized, larger, key.length);
  }
  pthread_mutex_lock(self->lock);
  *out_kernel = acquire_cached(self, &key);
  pthread_mutex_unlock(self->lock);
  od_status status = *out_kernel ? OD_OK : acquire_new(self, call, is_sized, &key, out_kernel);
  *out_prepared = *out_kernel ? (*out_kernel)->prepared : NULL;
  return status;
}

// A call adds at most one kernel, so evicting one at its end keeps the cache to its size. A kernel
// that a CUDA graph may have captured stays, since it may own memory that a replay reads.
void kernel_release(cached_kernel *kernel) {
  kernel_cache *self = kernel->cache;
  pthread_mutex_lock(self->lock);
  kernel->users--;
  cached_kernel *evicted = self->count > MAX_CACHED_KERNELS ? TAILQ_FIRST(&self->by_age) : NULL;
  while (evicted && (evicted->users || binding_is_reserved(evicted->binding))) {
    evicted = TAILQ_NEXT(evicted, by_age);
  }
  if (evicted) {
    self->count--;
    LIST_REMOVE(evicted, in_bucket);
    TAILQ_REMOVE(&self->by_age, evicted, by_age);
  }
  pthread_mutex_unlock(self->lock);
  if (evicted) destroy_kernel(evicted);
}

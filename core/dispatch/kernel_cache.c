#include "core/dispatch/kernel_cache.h"

#include "core/base/limits.h"
#include "core/device/stream.h"

void shared_kernel_release(void *untyped) {
  shared_kernel *self = untyped;
  if (!self || !refcount_drop(&self->references)) return;
  od_stream *stream = self->stream;
  arena_free(&self->memory);
  stream_release(stream);
}

static shared_kernel *retain_kernel(shared_kernel *self) {
  if (self) refcount_add(&self->references);
  return self;
}

kernel_cache *kernel_cache_create(void) {
  kernel_cache *self = calloc(1, sizeof *self);
  if (self) atomic_init(&self->references, 1);
  return self;
}

static void release_cache(kernel_cache *self) {
  if (!refcount_drop(&self->references)) return;
  list_free(&self->watched_streams);
  free(self);
}

OD_MUST_USE static od_status lock(kernel_cache *self) {
  return mutex_lock_briefly(&self->lock, "this context");
}

// For work that can be left undone.
static bool try_to_lock(kernel_cache *self) {
  od_status abandoned = lock(self);
  od_status_free(abandoned);
  return !abandoned;
}

// The kernels in `dropped` are released afterwards, since their `destroy` may call the context.
static void unlock(kernel_cache *self, shared_kernel *dropped) {
  mutex_unlock_briefly(&self->lock);
  while (dropped) {
    shared_kernel *next = dropped->next_dropped;
    shared_kernel_release(dropped);
    dropped = next;
  }
}

void kernel_cache_close(kernel_cache *self) {
  if (!self || !try_to_lock(self)) return;
  call_table calls = {atomic_exchange(&self->calls.current, NULL)};
  shared_kernel *dropped = NULL;
  for (int64_t i = 0; i < self->stateful.capacity; i++) {
    shared_kernel *each = self->stateful.slots[i].value;
    if (!each) continue;
    each->next_dropped = dropped;
    dropped = each;
  }
  map_free(&self->stateful);
  unlock(self, dropped);
  call_table_free(&calls);
  release_cache(self);
}

static bool is_retired(const shared_kernel *self) {
  return atomic_load(&kernel_owner(self->kernel)->is_retired) ||
         atomic_load(&self->kernel->node.op->owner->is_retired);
}

// `released` is null, or a stream whose kernels go too.
static void sweep(kernel_cache *self, const od_stream *released) {
  if (!try_to_lock(self)) return;
  if (released) list_remove(&self->watched_streams, released);
  call_table_sweep(&self->calls, released);
  shared_kernel *dropped = NULL;
  for (int64_t i = 0; i < self->stateful.capacity;) {
    shared_kernel *each = self->stateful.slots[i].value;
    if (!each || !(is_retired(each) || (released && each->stream == released))) {
      i++;
      continue;
    }
    map_remove(&self->stateful, each->state_key);
    each->next_dropped = dropped;
    dropped = each;
  }
  unlock(self, dropped);
}

void kernel_cache_sweep(kernel_cache *self) { sweep(self, NULL); }

typedef struct stream_watch {
  kernel_cache *cache;
  const od_stream *stream;
} stream_watch;

static void forget_stream(void *untyped) {
  stream_watch *watch = untyped;
  const bool is_outermost = rcu_enter();
  sweep(watch->cache, watch->stream);
  rcu_leave(is_outermost);
  release_cache(watch->cache);
  free(watch);
}

// False if the cache will not hear of the stream's release, as when that has happened already.
static bool watch_stream(kernel_cache *self, od_stream *stream) {
  if (!stream || list_contains(&self->watched_streams, stream)) return true;
  od_status status = list_reserve(&self->watched_streams, 1);
  stream_watch *watch = status ? NULL : malloc(sizeof *watch);
  od_status_free(status);
  if (!watch) return false;
  *watch = (stream_watch){self, stream};
  if (!stream_on_host_release(stream, forget_stream, watch)) {
    free(watch);
    return false;
  }
  refcount_add(&self->references);
  list_push_reserved(&self->watched_streams, stream);
  return true;
}

od_status kernel_cache_find_stateful(kernel_cache *self, const char *state_key,
                                     shared_kernel **out_kernel) {
  OD_TRY(lock(self));
  *out_kernel = retain_kernel(map_find(&self->stateful, state_key));
  unlock(self, NULL);
  return OD_OK;
}

static od_status add_stateful(kernel_cache *self, shared_kernel *added) {
  if (self->stateful.count == MAX_STATEFUL_KERNELS) {
    return od_errorf(
        OD_RESOURCE_EXHAUSTED,
        "the context keeps the state of %d distinct calls already; prepare this op, or "
        "use a new context",
        MAX_STATEFUL_KERNELS);
  }
  // If the stream cannot be watched the kernel stays until the context ends, rather than lose
  // state.
  watch_stream(self, added->stream);
  OD_TRY(map_insert(&self->stateful, added->state_key, added));
  retain_kernel(added);
  return OD_OK;
}

od_status kernel_cache_keep_stateful(kernel_cache *self, shared_kernel **made) {
  OD_TRY(lock(self));
  shared_kernel *kept = map_find(&self->stateful, (*made)->state_key);
  shared_kernel *dropped = NULL;
  od_status status = OD_OK;
  if (kept && kept->kernel->entry == (*made)->kernel->entry &&
      kept->kernel->stream == (*made)->kernel->stream) {
    dropped = *made;
    *made = retain_kernel(kept);
  } else if (!is_retired(*made)) {
    // A better kernel has been loaded, and takes over.
    if (kept) map_remove(&self->stateful, kept->state_key);
    dropped = kept;
    status = add_stateful(self, *made);
  }
  unlock(self, dropped);
  return status;
}

// Null when out of memory.
static cached_call *make_entry(uint64_t hash, const od_op_call *call,
                               const od_tensor *const *inputs, int64_t input_count,
                               shared_kernel *chosen, uint64_t generation) {
  arena memory = {0};
  cached_call *self = ARENA_NEW(&memory, cached_call, 1);
  if (!self) return NULL;
  *self = (cached_call){.hash = hash,
                        .call = *call,
                        .kernel = chosen->kernel,
                        .op_entry = op_entry_of(chosen->kernel->node.op),
                        .generation = generation,
                        .memory = memory};
  self->call.op = arena_text(&self->memory, call->op);
  od_dtype *dtypes = ARENA_NEW(&self->memory, od_dtype, input_count);
  for (int64_t i = 0; dtypes && i < input_count; i++) dtypes[i] = call_input_dtype(inputs[i]);
  self->dtypes = dtypes;
  self->input_count = input_count;
  od_attr *attrs = NULL;
  od_status status = self->call.op && dtypes
                         ? attrs_copy(&self->memory, call->attrs, call->attr_count, &attrs)
                         : od_out_of_memory();
  self->call.attrs = attrs;
  if (!status) status = arena_defer(&self->memory, shared_kernel_release, retain_kernel(chosen));
  if (!status) return self;
  od_status_free(status);
  arena_free(&self->memory);
  return NULL;
}

void kernel_cache_add_call(kernel_cache *self, uint64_t hash, const od_op_call *call,
                           const od_tensor *const *inputs, int64_t input_count,
                           shared_kernel *chosen, uint64_t generation) {
  cached_call *added = make_entry(hash, call, inputs, input_count, chosen, generation);
  if (!added) return;
  bool is_kept = false;
  if (try_to_lock(self)) {
    is_kept = !is_retired(chosen) && watch_stream(self, call->stream) &&
              call_table_insert(&self->calls, added, inputs);
    unlock(self, NULL);
  }
  if (!is_kept) arena_free(&added->memory);
}

#include "sdk/frameworks/common/stream_binding.h"

#include "sdk/frameworks/common/bridges.h"
#include "sdk/frameworks/common/cuda_sharing.h"

static _Atomic(stream_binding *) latest;
static bool are_inherited;

static void note_fork(void) { are_inherited = atomic_load(&latest); }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, note_fork);
}

// The driver does not survive a fork, and a binding's lock may be held by a thread that is gone.
static od_status check_not_inherited(void) {
  if (!are_inherited) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION, "CUDA cannot be used after a fork; use spawn instead");
}

// The arguments and the result of binding_find.
typedef struct search {
  od_context *context;
  int32_t ordinal;
  void *foreign_stream;
  od_stream *sibling;  // Any stream of opdock's on the device.
  cuda_capture capture;
  stream_binding *found;
} search;

// The first binding from `each` on that is for the wanted stream, or null.
static stream_binding *next_for_stream(stream_binding *each, const search *wanted) {
  while (each && (each->foreign_stream != wanted->foreign_stream ||
                  each->ordinal != wanted->ordinal || each->context != wanted->context)) {
    each = each->next;
  }
  return each;
}

// Finds a binding that the capture `from` has reserved, and passes it to the capture `to`. Zero
// stands for no capture.
static stream_binding *take(const search *wanted, uint64_t from, uint64_t to) {
  stream_binding *each = next_for_stream(atomic_load(&latest), wanted);
  for (; each; each = next_for_stream(each->next, wanted)) {
    uint64_t expected = from;
    if (atomic_compare_exchange_strong(&each->capture, &expected, to)) break;
  }
  return each;
}

// Two threads may each add one for the same stream, which does no harm.
static od_status add_binding(search *wanted) {
  stream_binding *added = malloc(sizeof *added);
  if (!added) return od_out_of_memory();
  *added = (stream_binding){.context = wanted->context,
                            .ordinal = wanted->ordinal,
                            .foreign_stream = wanted->foreign_stream,
                            .capture = wanted->capture.id,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
  od_status status = od_stream_create(wanted->sibling, &added->stream);
  if (status) {
    free(added);
    return status;
  }
  while (!atomic_compare_exchange_weak(&latest, &added->next, added)) continue;
  wanted->found = added;
  return OD_OK;
}

static od_status synchronize(stream_binding *self) {
  pthread_mutex_lock(&self->lock);
  od_status status = od_stream_synchronize(self->stream);
  pthread_mutex_unlock(&self->lock);
  return status;
}

static void end_reservation(void *binding) {
  atomic_store(&((stream_binding *)binding)->capture, 0);
}

// A capture prefers the binding that ordinary calls have been using, because its kernels and cuBLAS
// are already set up. Later ordinary calls get another.
static od_status reserve(void *untyped) {
  search *wanted = untyped;
  wanted->found = take(wanted, 0, wanted->capture.id);
  if (!wanted->found) OD_TRY(add_binding(wanted));
  OD_TRY(cuda_when_graph_ends(wanted->sibling, wanted->capture, end_reservation, wanted->found));
  // Earlier calls must be done with the pool before a replay on another stream can start.
  return synchronize(wanted->found);
}

od_status binding_find(od_context *context, int32_t ordinal, void *foreign_stream,
                       stream_binding **out_binding) {
  OD_TRY(check_not_inherited());
  search wanted = {.context = context, .ordinal = ordinal, .foreign_stream = foreign_stream};
  const stream_binding *known = next_for_stream(atomic_load(&latest), &wanted);
  if (known) {
    wanted.sibling = known->stream;
  } else {
    OD_TRY(cuda_default_stream(context, ordinal, &wanted.sibling));
  }
  OD_TRY(cuda_find_capture(wanted.sibling, foreign_stream, &wanted.capture));
  wanted.found = take(&wanted, wanted.capture.id, wanted.capture.id);
  if (!wanted.found) {
    OD_TRY(wanted.capture.id ? cuda_with_relaxed_capture(reserve, &wanted) : add_binding(&wanted));
  }
  *out_binding = wanted.found;
  return OD_OK;
}

typedef struct bound_work {
  stream_binding *binding;
  od_status (*body)(void *user_data);
  void *user_data;
} bound_work;

static od_status run_locked(void *untyped) {
  const bound_work *work = untyped;
  stream_binding *self = work->binding;
  pthread_mutex_lock(&self->lock);
  od_status status =
      cuda_of(self->stream)
          ->with_native_stream(self->stream, self->foreign_stream, work->body, work->user_data);
  pthread_mutex_unlock(&self->lock);
  return status;
}

od_status binding_run(stream_binding *self, od_status (*body)(void *user_data), void *user_data) {
  bound_work work = {self, body, user_data};
  // The pool of a reserved binding may have to grow during the capture.
  return binding_is_reserved(self) ? cuda_with_relaxed_capture(run_locked, &work)
                                   : run_locked(&work);
}

void binding_release_prepared(stream_binding *self, od_prepared *prepared) {
  if (self && are_inherited) return;
  if (self) pthread_mutex_lock(&self->lock);
  od_prepared_release(prepared);
  if (self) pthread_mutex_unlock(&self->lock);
}

od_status od_bridge_synchronize(void) {
  OD_TRY(check_not_inherited());
  for (stream_binding *each = atomic_load(&latest); each; each = each->next)
    OD_TRY(synchronize(each));
  return OD_OK;
}

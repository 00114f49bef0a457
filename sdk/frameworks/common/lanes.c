#include "sdk/frameworks/common/lanes.h"

#include <stdatomic.h>

#include "sdk/frameworks/common/bridges.h"
#include "sdk/frameworks/common/cuda_sharing.h"

static _Atomic(lane *) latest;
static bool are_inherited;

static void note_fork(void) { are_inherited = atomic_load(&latest); }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, note_fork);
}

// The driver does not survive a fork, and a lane's lock may be held by a thread that is gone.
static od_status check_not_inherited(void) {
  if (!are_inherited) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION, "CUDA cannot be used after a fork; use spawn instead");
}

// Two threads may each add one for the same stream, which does no harm.
static od_status add_lane(lane wanted, lane **out_lane) {
  od_stream *sibling;
  OD_TRY(cuda_default_stream(wanted.context, wanted.ordinal, &sibling));
  OD_TRY(od_stream_create(sibling, &wanted.stream));
  lane *added = malloc(sizeof *added);
  if (!added) {
    od_stream_release(wanted.stream);
    return od_out_of_memory();
  }
  *added = wanted;
  pthread_mutex_init(&added->lock, NULL);
  while (!atomic_compare_exchange_weak(&latest, &added->next, added)) continue;
  *out_lane = added;
  return OD_OK;
}

od_status lane_find(od_context *context, int32_t ordinal, void *foreign_stream, lane **out_lane) {
  OD_TRY(check_not_inherited());
  for (lane *each = atomic_load(&latest); each; each = each->next) {
    if (each->foreign_stream == foreign_stream && each->ordinal == ordinal &&
        each->context == context) {
      *out_lane = each;
      return OD_OK;
    }
  }
  return add_lane((lane){.context = context, .ordinal = ordinal, .foreign_stream = foreign_stream},
                  out_lane);
}

od_status lane_run(lane *self, od_status (*body)(void *user_data), void *user_data) {
  pthread_mutex_lock(&self->lock);
  od_status status = cuda_of(self->stream)
                         ->with_native_stream(self->stream, self->foreign_stream, body, user_data);
  pthread_mutex_unlock(&self->lock);
  return status;
}

void lane_release_prepared(lane *self, od_prepared *prepared) {
  if (self && are_inherited) return;
  if (self) pthread_mutex_lock(&self->lock);
  od_prepared_release(prepared);
  if (self) pthread_mutex_unlock(&self->lock);
}

od_status od_bridge_synchronize(void) {
  OD_TRY(check_not_inherited());
  for (lane *each = atomic_load(&latest); each; each = each->next) {
    pthread_mutex_lock(&each->lock);
    od_status status = od_stream_synchronize(each->stream);
    pthread_mutex_unlock(&each->lock);
    OD_TRY(status);
  }
  return OD_OK;
}

#include "sdk/host/bridges/lanes.h"

#include <stdatomic.h>

#include "sdk/host/bridges/bridges.h"
#include "sdk/host/bridges/support/cuda_sharing.h"

static _Atomic(const lane *) latest;

// Two threads may each add one for the same stream, which does no harm.
static od_status add_lane(lane wanted, const lane **out_lane) {
  od_stream *sibling;
  OD_TRY(cuda_default_stream(wanted.context, wanted.ordinal, &sibling));
  OD_TRY(od_stream_create(sibling, &wanted.stream));
  lane *added = malloc(sizeof *added);
  if (!added) {
    od_stream_release(wanted.stream);
    return od_out_of_memory();
  }
  *added = wanted;
  while (!atomic_compare_exchange_weak(&latest, &added->next, added)) continue;
  *out_lane = added;
  return OD_OK;
}

od_status lane_find(od_context *context, int32_t ordinal, void *foreign_stream,
                    const lane **out_lane) {
  for (const lane *each = atomic_load(&latest); each; each = each->next) {
    if (each->foreign_stream == foreign_stream && each->ordinal == ordinal &&
        each->context == context) {
      *out_lane = each;
      return OD_OK;
    }
  }
  return add_lane((lane){.context = context, .ordinal = ordinal, .foreign_stream = foreign_stream},
                  out_lane);
}

static void *own_stream(const lane *self) {
  return cuda_of(self->stream)->native_stream(self->stream);
}

od_status lane_enter(const lane *self) {
  return cuda_order(self->stream, self->foreign_stream, own_stream(self));
}

od_status lane_leave(const lane *self) {
  return cuda_order(self->stream, own_stream(self), self->foreign_stream);
}

od_status od_bridge_synchronize(void) {
  for (const lane *each = atomic_load(&latest); each; each = each->next) {
    OD_TRY(od_stream_synchronize(each->stream));
  }
  return OD_OK;
}

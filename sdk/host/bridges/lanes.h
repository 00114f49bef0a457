// Puts opdock's work in order on a framework's CUDA streams.
#ifndef SDK_HOST_BRIDGES_LANES_H_
#define SDK_HOST_BRIDGES_LANES_H_

#include "opdock/context.h"

// One of the framework's streams, and the stream of opdock's that stands for it.
typedef struct lane {
  const struct lane *next;
  od_context *context;
  int32_t ordinal;
  void *foreign_stream;
  od_stream *stream;
} lane;

// Thread-safe. A lane lasts as long as the process.
OD_MUST_USE od_status lane_find(od_context *context, int32_t ordinal, void *foreign_stream,
                                const lane **out_lane);

// Work that is queued between these two follows all that the framework queued earlier on its
// stream, and precedes all that it queues later. Neither blocks.
OD_MUST_USE od_status lane_enter(const lane *self);
OD_MUST_USE od_status lane_leave(const lane *self);

#endif  // SDK_HOST_BRIDGES_LANES_H_

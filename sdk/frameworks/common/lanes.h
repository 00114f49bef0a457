// Puts opdock's work on a framework's CUDA streams.
#ifndef SDK_FRAMEWORKS_COMMON_LANES_H_
#define SDK_FRAMEWORKS_COMMON_LANES_H_

#include <pthread.h>

#include "opdock/eager.h"

// What opdock needs to work on one of the framework's streams. Each has a stream of opdock's, with
// its own memory and kernels, so that the framework's streams need not wait for each other.
typedef struct lane {
  struct lane *next;
  od_context *context;
  int32_t ordinal;
  void *foreign_stream;  // Valid only during a call that the framework makes on it.
  od_stream *stream;
  pthread_mutex_t lock;  // Held while `stream` is used.
} lane;

// These are thread-safe. A lane lasts as long as the process. In a child that was forked after the
// first lane was made, finding one is an error.
OD_MUST_USE od_status lane_find(od_context *context, int32_t ordinal, void *foreign_stream,
                                lane **out_lane);

// Calls `body`, whose work on the lane's stream is queued on the framework's.
OD_MUST_USE od_status lane_run(lane *self, od_status (*body)(void *user_data), void *user_data);

// Releases an op that was prepared for the lane's stream, or for the CPU if the lane is null.
void lane_release_prepared(lane *self, od_prepared *prepared);

#endif  // SDK_FRAMEWORKS_COMMON_LANES_H_

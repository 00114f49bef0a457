// One worker process, as its host sees it. A new one replaces it after it has ended.
#ifndef SDK_ISOLATE_HOST_WORKER_H_
#define SDK_ISOLATE_HOST_WORKER_H_

#include <sys/types.h>

#include "opdock/abi.h"
#include "sdk/isolate/protocol.h"

typedef struct worker worker;

// How a request ended.
typedef enum lane_outcome {
  LANE_ANSWERED,   // The worker is sound, whatever it said.
  LANE_FAILED,     // It ended during this request, perhaps because of it.
  LANE_BYSTANDER,  // It ended before this request, or because of another.
  LANE_CANCELLED   // It was ended, since the run had stopped and the kernel would not.
} lane_outcome;

typedef struct lane {
  worker *worker;  // Null until it is opened.
  door *door;
  region memory;
  bool is_busy;
  lane_outcome outcome;
  uint64_t used, most_used;  // Bytes of the region: by this request, and since the last trim.
  int smaller_uses;
} lane;

struct worker {
  pid_t monitor;  // Zero in a forked child, to which the worker does not belong.
  int socket;
  region control;
  _Atomic int ended_by;  // One more than the lane for which the host ended it; or zero.
  lane lanes[MOST_LANES];

  // The pool's lock guards these, and `is_busy`.
  int64_t serial;
  int references;
  bool has_been_blamed;
  worker *next;
};

// `library` is a descriptor, or is negative. It needs worker_close even after a failure.
OD_MUST_USE od_status worker_spawn(worker *self, const char *program, int library);

bool worker_has_ended(const worker *self);

// Ends the process, waits for that, and frees all but the struct. It may be called again.
void worker_close(worker *self);

// Opens the lane if it is new.
OD_MUST_USE od_status lane_begin(worker *self, lane *taken);
void lane_end(lane *self);

typedef struct lane_limits {
  int64_t timeout_ms;
  od_compute *call;  // Whose run may be stopped; or null.
} lane_limits;

// Sends what `request` has written, and gives the reply's status. After success, `*out_reply` reads
// the rest.
OD_MUST_USE od_status lane_ask(lane *self, wire *request, lane_limits limits, arena *decoded,
                               wire *out_reply);

// The reply's error, if any. A damaged reply ends the worker.
OD_MUST_USE od_status lane_finish(lane *self, wire *reply);

#endif  // SDK_ISOLATE_HOST_WORKER_H_

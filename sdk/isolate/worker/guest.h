// The plugin that this worker serves, and the requests that reach it.
//
// The worker gives the plugin a host table of its own, which answers from the request. For scratch
// memory and parallel loops it borrows a real call, of an op in a context that has nothing else.
#ifndef SDK_ISOLATE_WORKER_GUEST_H_
#define SDK_ISOLATE_WORKER_GUEST_H_

#include "opdock/inspect.h"
#include "opdock/plugin.h"
#include "sdk/isolate/protocol.h"

typedef struct guest {
  const char *copy;  // The path of the private copy; or null.
  od_plugin entry;
  void *state;
  od_op_def *ops;
  od_kernel_def *entries;
  int64_t op_count, entry_count;
  uint64_t memory_budget_bytes;
  od_context *context;
  od_prepared *lender;  // Runs lent_compute.
  od_host host;
} guest;

extern guest plugin;

// Runs a function that calls the plugin, so that a C++ exception becomes an error.
static inline od_status guarded(od_status (*body)(void *), void *argument) {
  return plugin.entry.guard ? plugin.entry.guard(body, argument) : body(argument);
}

typedef struct guest_kernel guest_kernel;

// One thread's requests.
typedef struct server {
  region memory;
  door *door;  // Null in a replay.
  int number;  // One more than the lane's index.
  uint32_t seen;
  wire in, out;
  uint64_t reply_start;
  guest_kernel *latest;  // A replayed call is for the kernel that was made last.
} server;

// ---- server.c

// Answers the request that ends at that offset. After an error, there is no reply yet.
OD_MUST_USE od_status serve_request(server *self, uint64_t end);

// Sends `out`, waits for the next request, and gives its end.
uint64_t reply_and_wait(server *self);

_Noreturn void serve_lane(server *self);

// ---- Each of these reads the rest of a request from `in`. After success, it has written the
// reply.

od_status serve_start(server *self);
od_status serve_stop(server *self);
od_status serve_shape(server *self);
od_status serve_create(server *self);
od_status serve_compute(server *self);
od_status serve_destroy(server *self);

// For the first of them, without a reply. `source` may be null.
OD_MUST_USE od_status guest_start(const char *library, const char *source);

// ---- The parts of the host table.

void offer_node_functions(od_host *host);
void offer_call_functions(od_host *host);
od_status lent_compute(void *unused, od_compute *lent);

// Reads a kernel's handle.
guest_kernel *get_kernel(server *self);

// Destroys the object, and says why.
od_status refuse_object(const od_object_type *type, void *object);

struct guest_kernel {
  arena memory;
  const od_kernel_def *def;
  void *state;
  const od_tensor **constants;
  const od_dtype *output_dtypes;
  int64_t input_count, output_count;
};

#endif  // SDK_ISOLATE_WORKER_GUEST_H_

// The host's view of a session's run: its observer, and what can stop the run.
#ifndef CORE_DISPATCH_RUN_WATCH_H_
#define CORE_DISPATCH_RUN_WATCH_H_

#include "core/base/clock.h"
#include "core/base/owner.h"
#include "opdock/session.h"

typedef struct run_watch {
  od_run_options options;
  const owner *host;
  int64_t start_ns;  // Set only if there is a timeout.
} run_watch;

static inline run_watch run_watch_begin(const od_run_options *options, const owner *host) {
  return (run_watch){*options, host, options->timeout_ns ? monotonic_ns() : 0};
}

// Fails if the time has run out, or the host has cancelled the run.
OD_MUST_USE static inline od_status run_watch_poll(const run_watch *self) {
  const od_run_options *options = &self->options;
  if (options->timeout_ns && monotonic_ns() - self->start_ns > options->timeout_ns) {
    return od_errorf(OD_DEADLINE_EXCEEDED, "the run took longer than its limit of %g s",
                     (double)options->timeout_ns / 1e9);
  }
  return options->check_cancelled
             ? owner_call(self->host, options->check_cancelled, options->user_data)
             : OD_OK;
}

// The `start_ns` of an event that begins now. The clock is read only if there is an observer.
static inline int64_t run_watch_now(const run_watch *self) {
  return self->options.observe ? monotonic_ns() : 0;
}

// Tells the observer, which must exist, of an event that ends now. It fails if the observer throws.
OD_MUST_USE od_status run_watch_report(const run_watch *self, od_trace_event event);

#endif  // CORE_DISPATCH_RUN_WATCH_H_

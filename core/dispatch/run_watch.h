// What can stop a run: the host's callback, and a deadline.
#ifndef CORE_DISPATCH_RUN_WATCH_H_
#define CORE_DISPATCH_RUN_WATCH_H_

#include "core/base/boundary.h"
#include "core/base/clock.h"
#include "opdock/session.h"

typedef struct run_watch {
  od_run_options options;
  int64_t start_ns;  // Set only if there is a timeout.
} run_watch;

static inline run_watch run_watch_begin(const od_run_options *options) {
  return (run_watch){*options, options->timeout_ns ? monotonic_ns() : 0};
}

static inline od_status run_watch_poll(const run_watch *self) {
  const od_run_options *options = &self->options;
  if (options->timeout_ns && monotonic_ns() - self->start_ns > options->timeout_ns) {
    return od_errorf(OD_DEADLINE_EXCEEDED, "the run took longer than its limit of %g s",
                     (double)options->timeout_ns / 1e9);
  }
  return options->check_cancelled ? adopt_status(options->check_cancelled(options->user_data))
                                  : OD_OK;
}

#endif  // CORE_DISPATCH_RUN_WATCH_H_

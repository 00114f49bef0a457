#include "core/dispatch/run_watch.h"

typedef struct report {
  const od_run_options *options;
  const od_trace_event *event;
} report;

static od_status call_observer(void *untyped) {
  const report *self = untyped;
  self->options->observe(self->options->user_data, self->event);
  return OD_OK;
}

od_status run_watch_report(const run_watch *self, od_trace_event event) {
  event.struct_size = sizeof event;
  event.duration_ns = monotonic_ns() - event.start_ns;
  return owner_call(self->host, call_observer, &(report){&self->options, &event});
}

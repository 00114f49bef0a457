#include "sdk/conformance/checks/leaks.h"

#include <inttypes.h>

#include "opdock/stream.h"
#include "sdk/conformance/host/guard.h"
#include "sdk/conformance/host/threads.h"

enum { REPETITIONS = 20 };

holdings holdings_now(od_stream *stream) {
  od_memory_stats stats = {.struct_size = sizeof stats};
  if (stream) od_stream_memory_stats(stream, &stats);
  return (holdings){heap_in_use(), guard_count_in_use(), stats.used_bytes, plugin_thread_count()};
}

// CHECK_COUNT if nothing has grown.
static check_id describe_growth(const holdings *before, const holdings *after, char *text,
                                size_t capacity) {
  static const char *const callbacks[] = {[PHASE_INIT] = "init",
                                          [PHASE_SHAPE] = "the shape function",
                                          [PHASE_CREATE] = "create",
                                          [PHASE_COMPUTE] = "compute",
                                          [PHASE_DEVICE] = "the device"};
  if (after->threads > before->threads && !job_waives(CHECK_THREADS)) {
    snprintf(text, capacity, "a running thread");
    return CHECK_THREADS;
  }
  for (heap_phase phase = PHASE_INIT; phase < PHASE_COUNT; phase++) {
    const int64_t blocks = after->heap.blocks[phase] - before->heap.blocks[phase];
    const int64_t bytes = after->heap.bytes[phase] - before->heap.bytes[phase];
    const check_id check =
        phase == PHASE_INIT || phase == PHASE_CREATE ? CHECK_BALANCE : CHECK_LEAKS;
    if ((blocks <= 0 && bytes <= 0) || job_waives(check)) continue;
    snprintf(text, capacity, "%" PRId64 " bytes in %" PRId64 " block%s that %s allocated", bytes,
             blocks, blocks == 1 ? "" : "s", callbacks[phase]);
    return check;
  }
  if ((after->host_tensors <= before->host_tensors &&
       after->device_bytes <= before->device_bytes) ||
      job_waives(CHECK_LEAKS)) {
    return CHECK_COUNT;
  }
  snprintf(text, capacity, "a reference to a tensor");
  return CHECK_LEAKS;
}

void require_no_leak(holdings before, od_stream *stream, void (*action)(void *), void *argument) {
  job_mark(CHECK_BALANCE);
  job_mark(CHECK_LEAKS);
  for (int repeated = 0;; repeated++) {
    const holdings after = holdings_now(stream);
    char text[160];
    const check_id check = describe_growth(&before, &after, text, sizeof text);
    if (check == CHECK_COUNT) return;
    if (repeated == REPETITIONS) job_fail(check, "it leaks %s, each time", text);
    before = after;
    current_job->steps_taken++;
    action(argument);
  }
}

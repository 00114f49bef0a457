// The process between a host and its worker. It says how the worker ended, since the host's own
// handlers may take a child's status, and kills the worker when the host has gone.
#ifndef SDK_ISOLATE_WORKER_MONITOR_H_
#define SDK_ISOLATE_WORKER_MONITOR_H_

#include "sdk/isolate/protocol.h"

// Forks, and returns only in the worker.
void monitor_fork(control_page *page);

#endif  // SDK_ISOLATE_WORKER_MONITOR_H_

// The runner's pthread_create and thrd_create, which count the threads of the plugin's own. The
// pools of its libraries, such as OpenMP's, are not its to end.
#ifndef SDK_CONFORMANCE_HOST_THREADS_H_
#define SDK_CONFORMANCE_HOST_THREADS_H_

#include <stdint.h>

int64_t plugin_thread_count(void);

// Gives them a moment to end, and fails the job if some do not.
void require_threads_ended(void);

#endif  // SDK_CONFORMANCE_HOST_THREADS_H_

#include "sdk/conformance/host/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include "sdk/conformance/host/heap.h"

enum { WAITS_FOR_END = 100, WAIT_MICROSECONDS = 10000 };

typedef int (*create_fn)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

// One of the two functions is set.
typedef struct thread_start {
  void *(*posix)(void *argument);
  thrd_start_t standard;
  void *argument;
} thread_start;

static atomic_long running;

static void count_end(void *start) {
  free(start);
  running--;
}

static void *run_counted(void *untyped) {
  const thread_start *start = untyped;
  void *result;
  pthread_cleanup_push(count_end, untyped);
  if (start->posix) {
    result = start->posix(start->argument);
  } else {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): thrd_join reads an int from the pointer.
    result = (void *)(intptr_t)start->standard(start->argument);
  }
  pthread_cleanup_pop(1);
  return result;
}

// std::thread starts its threads from the C++ library.
static bool is_plugins(const void *caller) {
  Dl_info library;
  return heap_is_plugin_code((uintptr_t)caller) ||
         (heap_watches_libraries() && dladdr(caller, &library) && strstr(library.dli_fname, "c++"));
}

static create_fn next_create(void) { return (create_fn)dlsym(RTLD_NEXT, "pthread_create"); }

// The C library keeps memory for a thread's stack, which is not the plugin's leak.
static int start_counted(pthread_t *thread, const pthread_attr_t *attributes, thread_start start) {
  const heap_phase phase = heap_enter(PHASE_NONE);
  thread_start *kept = must_allocate(1, sizeof start);
  *kept = start;
  running++;
  const int error = next_create()(thread, attributes, run_counted, kept);
  if (error) count_end(kept);
  heap_enter(phase);
  return error;
}

// The C library's names for the parameters are reserved.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
OD_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*function)(void *), void *argument) {
  if (is_plugins(__builtin_return_address(0)) || heap_is_plugin_code((uintptr_t)function)) {
    return start_counted(thread, attributes, (thread_start){function, NULL, argument});
  }
  return next_create()(thread, attributes, function, argument);
}

OD_EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
  if (!heap_is_plugin_code((uintptr_t)function)) {
    return ((int (*)(thrd_t *, thrd_start_t, void *))dlsym(RTLD_NEXT, "thrd_create"))(
        thread, function, argument);
  }
  return start_counted(thread, NULL, (thread_start){NULL, function, argument}) ? thrd_error
                                                                               : thrd_success;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int64_t plugin_thread_count(void) { return running; }

void require_threads_ended(void) {
  if (job_waives(CHECK_THREADS)) return;
  job_mark(CHECK_THREADS);
  for (int waits = 0; running && waits < WAITS_FOR_END; waits++) usleep(WAIT_MICROSECONDS);
  const long left = running;
  if (!left) return;
  job_fail(CHECK_THREADS,
           "it left %ld thread%s running. Join threads in destroy or shutdown, or use "
           "od_compute_parallel_for",
           left, left == 1 ? "" : "s");
}

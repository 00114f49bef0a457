#include "core/base/boundary.h"
#include "core/device/stream.h"
#include "core/graph/graph.h"
#include "core/session/executor.h"
#include "core/store.h"

struct od_session {
  plan plan;
  pthread_mutex_t lock;
  pointer_list idle_executors;  // It has room for all that exist.
  int64_t executor_count;
};

static od_status check_array(const void *items, int64_t count, const char *what) {
  if (count == 0 || (count > 0 && items)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "the %s are null, or their count is negative", what);
}

od_status od_session_create(od_graph *graph, const od_session_options *given,
                            od_session **out_session) {
  *out_session = NULL;
  od_session_options options;
  OD_TRY(READ_SIZED(od_session_options, &options, given));
  OD_TRY(check_array(options.feeds, options.feed_count, "feeds"));
  OD_TRY(check_array(options.fetches, options.fetch_count, "fetches"));
  OD_TRY(check_array(options.targets, options.target_count, "targets"));
  od_session *session = calloc(1, sizeof *session);
  if (!session) return od_out_of_memory();
  pthread_mutex_init(&session->lock, NULL);
  session->plan.context = context_retain(graph->context);
  session->plan.stream = stream_retain(options.stream);
  session->plan.store = store_retain(options.store ? options.store : graph->store);
  session->plan.flags = options.flags;
  od_status status = plan_build(&session->plan, graph, &options);
  if (!status) status = plan_place(&session->plan);
  if (!status) status = plan_lifetimes(&session->plan);
  if (status) {
    od_session_release(session);
    return status;
  }
  *out_session = session;
  return OD_OK;
}

void od_session_release(od_session *session) {
  if (!session) return;
  for (int64_t i = 0; i < session->idle_executors.count; i++) {
    executor_destroy(session->idle_executors.items[i]);
  }
  list_free(&session->idle_executors);
  list_free(&session->plan.values);
  list_free(&session->plan.steps);
  list_free(&session->plan.kernel_steps);
  list_free(&session->plan.routines);
  arena_free(&session->plan.memory);
  od_store_release(session->plan.store);
  od_stream_release(session->plan.stream);
  od_context_release(session->plan.context);
  pthread_mutex_destroy(&session->lock);
  free(session);
}

static od_status take_executor(od_session *session, executor **out_executor) {
  pointer_list *idle = &session->idle_executors;
  if (idle->count) {
    *out_executor = idle->items[--idle->count];
    return OD_OK;
  }
  OD_TRY(list_reserve(idle, session->executor_count + 1));
  *out_executor = executor_create(&session->plan);
  if (!*out_executor) return od_out_of_memory();
  session->executor_count++;
  return OD_OK;
}

od_status od_session_run(od_session *session, const od_run_options *given,
                         const od_tensor *const *feeds, od_tensor **fetches) {
  OD_TRY(check_array(fetches, session->plan.fetch_count, "fetches"));
  for (int64_t i = 0; i < session->plan.fetch_count; i++) fetches[i] = NULL;
  OD_TRY(check_array(feeds, session->plan.feed_count, "feeds"));
  od_run_options options = {0};
  if (given) OD_TRY(READ_SIZED(od_run_options, &options, given));
  if (options.timeout_ns < 0) return od_errorf(OD_INVALID_ARGUMENT, "the timeout is negative");
  executor *runner = NULL;
  pthread_mutex_lock(&session->lock);
  od_status status = take_executor(session, &runner);
  pthread_mutex_unlock(&session->lock);
  if (status) return status;
  status = executor_run(runner, &options, feeds, fetches);
  pthread_mutex_lock(&session->lock);
  list_push_reserved(&session->idle_executors, runner);
  pthread_mutex_unlock(&session->lock);
  return status;
}

int64_t od_session_step_count(const od_session *session) {
  return session->plan.kernel_steps.count;
}

const od_step_info *od_session_step(const od_session *session, int64_t index) {
  const plan_step *step = list_item_or_null(&session->plan.kernel_steps, index);
  return step ? &step->info : NULL;
}

const od_step_input *od_session_fetch_source(const od_session *session, int64_t index) {
  return index >= 0 && index < session->plan.fetch_count ? &session->plan.fetch_sources[index]
                                                         : NULL;
}

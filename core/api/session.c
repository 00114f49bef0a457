// A session: a plan that is made again after a reload, and a pool of executors for it.
#include "core/device/stream.h"
#include "core/dispatch/reloadable.h"
#include "core/executor/executor_pool.h"
#include "core/graph/graph.h"
#include "core/planner/planner.h"
#include "core/tensor/store.h"

// Each run holds a reference, so that it finishes on the plan that it began with.
typedef struct shared_plan {
  reloadable_version version;
  plan plan;
  refcount references;
  executor_pool executors;
} shared_plan;

struct od_session {
  reloadable plans;  // Of shared_plan.
  dispatcher *dispatcher;
  od_stream *stream;
  od_store *store;
  plan_source source;
};

static void release_plan(void *untyped) {
  shared_plan *self = untyped;
  if (!self || !refcount_drop(&self->references)) return;
  executor_pool_free(&self->executors);
  list_free(&self->version.op_entries);
  arena_free(&self->plan.memory);
  free(self);
}

// The first plan comes from the host's graph, and later ones from the session's copy of it. They
// are made whole, because constants that the old code folded are as stale as its kernels.
static od_status make_plan(reloadable *plans, const void *first, reloadable_version **out_version) {
  od_session *session = (od_session *)plans;
  const plan_source *source = first ? first : &session->source;
  shared_plan *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  atomic_init(&self->references, 1);
  self->version.release = release_plan;
  executor_pool_init(&self->executors, &self->plan);
  *out_version = &self->version;
  od_status status = plan_create(source->graph, &source->options, &self->plan,
                                 &self->version.op_entries, first ? &session->source : NULL);
  if (status) release_plan(self);
  return status;
}

od_status od_session_create(od_graph *graph, const od_session_options *given,
                            od_session **out_session) {
  *out_session = NULL;
  od_session_options options;
  OD_TRY(READ_SIZED(od_session_options, &options, given));
  OD_TRY(check_flags(options.flags,
                     OD_NO_FALLBACK | OD_SESSION_NO_OPTIMIZATION | OD_SESSION_KEEP_ON_DEVICE |
                         OD_SESSION_SHARE_STATE,
                     "the session"));
  OD_TRY(check_array(options.feeds, options.feed_count, "feeds"));
  OD_TRY(check_array(options.fetches, options.fetch_count, "fetches"));
  OD_TRY(check_array(options.targets, options.target_count, "targets"));
  od_session *session = calloc(1, sizeof *session);
  if (!session) return od_out_of_memory();
  if (!options.store) options.store = graph->store;
  session->dispatcher = dispatcher_retain(graph->dispatcher);
  session->stream = stream_retain(options.stream);
  session->store = store_retain(options.store);
  const plan_source first = {.graph = graph, .options = options};
  const dispatch_section section = dispatch_enter(session->dispatcher);
  od_status status = dispatch_leave(
      section,
      reloadable_init(&session->plans, &session->dispatcher->catalog->registry, make_plan, &first));
  if (status) {
    od_session_release(session);
    return status;
  }
  *out_session = session;
  return OD_OK;
}

void od_session_release(od_session *session) {
  if (!session) return;
  reloadable_free(&session->plans);
  od_graph_release(session->source.graph);
  arena_free(&session->source.memory);
  od_store_release(session->store);
  stream_release(session->stream);
  dispatcher_release(session->dispatcher);
  free(session);
}

static od_status take_plan(od_session *session, shared_plan **out_plan) {
  reloadable_version *current;
  OD_TRY(reloadable_get(&session->plans, &current));
  *out_plan = (shared_plan *)current;
  refcount_add(&(*out_plan)->references);
  return OD_OK;
}

od_status od_session_run(od_session *session, const od_run_options *given,
                         const od_tensor *const *feeds, od_tensor **fetches) {
  const od_session_options *ends = &session->source.options;
  OD_TRY(check_array(fetches, ends->fetch_count, "fetches"));
  for (int64_t i = 0; i < ends->fetch_count; i++) fetches[i] = NULL;
  OD_TRY(check_array(feeds, ends->feed_count, "feeds"));
  od_run_options options = {0};
  if (given) OD_TRY(READ_SIZED(od_run_options, &options, given));
  if (options.timeout_ns < 0) return od_errorf(OD_INVALID_ARGUMENT, "the timeout is negative");
  dispatch_section section = dispatch_enter(session->dispatcher);
  shared_plan *taken = NULL;
  od_status status = take_plan(session, &taken);
  // A run may be long, and must not hold up the unmapping of plugins that it does not use.
  rcu_leave(section.is_outermost);
  section.is_outermost = false;
  if (!status) status = executor_pool_run(&taken->executors, &options, feeds, fetches);
  release_plan(taken);
  return dispatch_leave(section, status);
}

static const plan *current_plan(const od_session *session) {
  return &((const shared_plan *)atomic_load(&session->plans.current))->plan;
}

int64_t od_session_step_count(const od_session *session) {
  return current_plan(session)->kernel_step_count;
}

const od_step_info *od_session_step(const od_session *session, int64_t index) {
  const plan *planned = current_plan(session);
  return index >= 0 && index < planned->kernel_step_count ? planned->kernel_steps[index] : NULL;
}

const od_step_input *od_session_fetch_source(const od_session *session, int64_t index) {
  const plan *planned = current_plan(session);
  return index >= 0 && index < planned->fetch_count ? &planned->fetch_sources[index] : NULL;
}

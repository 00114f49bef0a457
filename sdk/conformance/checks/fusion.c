// The case's call starts a small graph, which runs with and without optimisation. None of the ops
// that follow it magnifies an error, so the case's own tolerance still holds.
#include "sdk/conformance/checks/fusion.h"

#include <math.h>

#include "opdock/sdk/elements.h"
#include "sdk/conformance/checks/compare.h"

enum { MAX_FOLLOWERS = 2, MAX_ELEMENTS = 1 << 12, FOLLOWER_ULPS = 8 };

typedef struct graph_plan {
  const char *followers[MAX_FOLLOWERS];
  bool fetches_all;  // And not only the last result.
} graph_plan;

static const graph_plan plans[] = {
    {{"Neg"}, false},          {{"Relu"}, false},           {{"AddV2"}, false},
    {{"Mul", "AddV2"}, false}, {{"AddV2", "Relu6"}, false}, {{"Neg"}, true},
    {{"AddV2", "Relu"}, true}};

typedef struct small_graph {
  od_graph *graph;
  od_stream *stream;
  od_output feed;
  od_output results[1 + MAX_FOLLOWERS];
  int count;
} small_graph;

static od_output add(od_graph *graph, const char *op, const od_output *inputs, int input_count,
                     const od_attr *attrs, int attr_count) {
  char name[24];
  snprintf(name, sizeof name, "n%d", (int)od_graph_operation_count(graph));
  const od_operation_def def = {sizeof def, 0, name, op, inputs, input_count, attrs, attr_count};
  od_output made = {0};
  must(od_graph_add(graph, &def, &made.operation));
  return made;
}

static od_output add_constant(od_graph *graph, const od_tensor *value) {
  const od_attr attrs[] = {od_attr_type("dtype", value->dtype), od_attr_tensor("value", value)};
  return add(graph, "Const", NULL, 0, attrs, 2);
}

// One number for each place along the last axis. They lie within [-1, 1], and none is zero.
static od_output add_channel_constant(od_graph *graph, const od_tensor *like) {
  const od_shape shape =
      like->rank ? od_shape_of(1, &like->dims[like->rank - 1]) : od_tensor_shape(like);
  od_tensor *value;
  must(od_tensor_allocate(NULL, like->dtype, shape, &value));
  for (int64_t i = 0; i < value->count; i++)
    od_tensor_set_real(value, i, 0.875 - (double)(i % 7) / 4);
  const od_output made = add_constant(graph, value);
  od_tensor_release(value);
  return made;
}

// The first input is fed, and the others are constants, as weights are.
static small_graph build(const test_case *c, const od_tensor *result, const graph_plan *plan) {
  const step *call = c->steps[0];
  od_context *context = rig_whole_plugin(c->rig);
  small_graph self = {0};
  must(od_graph_create(context, &self.graph));
  if (c->rig->stream) must(od_context_stream(context, c->rig->entry->device, &self.stream));
  const od_attr fed[] = {od_attr_type("dtype", call->inputs[0].tensor->dtype),
                         od_attr_shape("shape", od_tensor_shape(call->inputs[0].tensor))};
  od_output inputs[MAX_TENSORS] = {self.feed = add(self.graph, "Placeholder", NULL, 0, fed, 2)};
  for (int i = 1; i < call->input_count; i++)
    inputs[i] = add_constant(self.graph, call->inputs[i].tensor);
  self.results[self.count++] =
      add(self.graph, c->rig->op, inputs, call->input_count, call->attrs, call->attr_count);
  for (int i = 0; i < MAX_FOLLOWERS && plan->followers[i]; i++) {
    const char *op = plan->followers[i];
    const bool is_binary = names_include("AddV2, Mul", op);
    inputs[0] = self.results[i];
    if (is_binary) inputs[1] = add_channel_constant(self.graph, result);
    self.results[self.count++] = add(self.graph, op, inputs, 1 + is_binary, NULL, 0);
  }
  return self;
}

// Fetches the last `count` results.
static od_session *plan_session(const small_graph *self, int count, uint32_t flags) {
  const od_session_options options = {.struct_size = sizeof options,
                                      .flags = flags,
                                      .feeds = &self->feed,
                                      .feed_count = 1,
                                      .fetches = self->results + self->count - count,
                                      .fetch_count = count,
                                      .stream = self->stream};
  od_session *session;
  must(od_session_create(self->graph, &options, &session));
  return session;
}

static bool has_own_group(const rig *setup, const od_session *session) {
  for (int64_t i = 0; i < od_session_step_count(session); i++) {
    const od_step_info *planned = od_session_step(session, i);
    if (strchr(planned->op, '+') &&
        strcmp(planned->kernel->plugin, setup->plugin.plugin.name) == 0) {
      return true;
    }
  }
  return false;
}

static void run_dense(od_session *session, const od_tensor *fed, int count,
                      od_tensor **out_results) {
  od_tensor *fetched[1 + MAX_FOLLOWERS];
  must(od_session_run(session, NULL, &fed, fetched));
  for (int i = 0; i < count; i++) {
    must(od_tensor_move_to(fetched[i], NULL, &out_results[i]));
    od_tensor_release(fetched[i]);
  }
}

static void compare_runs(const test_case *c, const small_graph *built, int count,
                         od_session *fused) {
  od_session *plain = plan_session(built, count, OD_SESSION_NO_OPTIMIZATION);
  od_tensor *got[1 + MAX_FOLLOWERS], *want[1 + MAX_FOLLOWERS];
  run_dense(plain, c->steps[0]->inputs[0].tensor, count, want);
  run_dense(fused, c->steps[0]->inputs[0].tensor, count, got);
  comparison result = {0};
  for (int i = 0; i < count; i++) {
    compare_tensors(c, got[i], want[i], BOTH_ROUNDED, 0, 0, &result);
    od_tensor_release(got[i]);
    od_tensor_release(want[i]);
  }
  od_session_release(plain);
  if (result.differs) job_fail(CHECK_FUSION, "%s", result.text);
}

// A bias can cancel a result, and leave its error. So that is judged by the sizes before it.
static tolerance widened(const test_case *c, const od_tensor *result) {
  tolerance wide = tolerance_of(c, result);
  double largest = 1;
  for (int64_t i = 0; i < result->count; i++) {
    const double magnitude = fabs(od_tensor_real(result, i));
    if (isfinite(magnitude)) largest = fmax(largest, magnitude);
  }
  wide.is_given = true;
  wide.ulps += FOLLOWER_ULPS;
  wide.scale = fmax(wide.scale, largest);
  wide.absolute += wide.relative * largest;
  return wide;
}

static bool is_suitable(const test_case *c, const od_tensor *result) {
  const od_kernel_def *entry = c->rig->entry;
  for (int i = 0; i < c->steps[0]->input_count; i++) {
    if (c->steps[0]->inputs[i].is_absent || step_input_has(c->steps[0], i, OD_ARG_MUTABLE))
      return false;
  }
  // A device compiles a pipeline for each new group, so it gets few.
  return entry->fuse && !*entry->label && current_job->kind == JOB_KERNEL && case_is_pure(c) &&
         !c->is_rescaled && (c->depth == DEPTH_THOROUGH || !c->rig->stream) &&
         c->steps[0]->input_count && result && result->count <= MAX_ELEMENTS &&
         (result->dtype == OD_FLOAT32 || result->dtype == OD_FLOAT64);
}

void check_fusion(const test_case *c, const od_tensor *result) {
  if (!is_suitable(c, result)) return;
  test_case judged = *c;
  judged.tolerance = widened(c, result);
  for (const graph_plan *plan = plans; plan < plans + sizeof plans / sizeof *plans; plan++) {
    char activity[sizeof current_job->activity];
    const char *second = plan->followers[1];
    snprintf(activity, sizeof activity, "when followed by %s%s%s%s", plan->followers[0],
             second ? " and " : "", second ? second : "",
             plan->fetches_all ? ", with every result fetched" : "");
    const uint64_t marked = current_job->checks_run;
    job_enter(CHECK_FUSION, activity);
    small_graph built = build(c, result, plan);
    const int count = plan->fetches_all ? built.count : 1;
    od_session *fused = plan_session(&built, count, 0);
    if (has_own_group(c->rig, fused)) {
      compare_runs(&judged, &built, count, fused);
    } else {
      current_job->checks_run = marked;
    }
    od_session_release(fused);
    od_graph_release(built.graph);
  }
}

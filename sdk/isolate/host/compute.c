// One call of a kernel in the worker. The host's tensors are written only once the whole reply has
// been checked, so a call that fails leaves its mutable inputs as they were.
#include <fenv.h>

#include "sdk/isolate/host/kernel.h"

typedef struct remote_call {
  remote_kernel *kernel;
  od_compute *call;
  arena decoded;
} remote_call;

static void put_compute_request(wire *out, const remote_call *self, int64_t handle) {
  od_compute *call = self->call;
  put_int(out, REQUEST_COMPUTE);
  put_int(out, handle);
  put_int(out, od_compute_thread_count(call));
  femode_t mode = {0};
  fegetmode(&mode);
  put_bytes(out, (od_string){(const char *)&mode, sizeof mode});
  for (int64_t i = 0; i < call->input_count; i++) {
    const remote_input *input = &self->kernel->inputs[i];
    if (!call->inputs[i] || input->constant) {
      put_int(out, call->inputs[i] ? TENSOR_CONSTANT : TENSOR_NONE);
      continue;
    }
    put_int(out, input->mutable_name ? TENSOR_MUTABLE : TENSOR_GIVEN);
    put_tensor(out, call->inputs[i]);
  }
  for (int64_t i = 0; i < call->output_count; i++) {
    put_shape(out, od_compute_output_shape(call, i));
    put_int(out, call->outputs[i] != NULL);
  }
}

// The outputs, and then the inputs, of which only the mutable ones count. It may give null.
static const od_tensor *result_at(const remote_call *self, int64_t index) {
  const int64_t input = index - self->call->output_count;
  if (input < 0) return self->call->outputs[index];
  return self->kernel->inputs[input].mutable_name ? self->call->inputs[input] : NULL;
}

// Strings go to scratch memory, since the core copies their bytes after the lane has been given
// back.
static od_status move_strings(od_compute *call, const wire_tensor *result) {
  od_string *strings = result->data;
  uint64_t total = 0;
  for (int64_t i = 0; i < result->count; i++) total += strings[i].size;
  char *next;
  OD_TRY(od_compute_scratch(call, total + 1, (void **)&next));
  for (int64_t i = 0; i < result->count; next += strings[i++].size)
    strings[i].data = memcpy(next, strings[i].data, strings[i].size);
  return OD_OK;
}

// Of an output that is a view of an input, as it would be in the process.
typedef struct view_source {
  int64_t input;  // One more than its index; or zero.
  int64_t first;
} view_source;

static od_status deliver(remote_call *self, lane *lent, wire *reply) {
  od_compute *call = self->call;
  const int64_t count = call->output_count + call->input_count;
  wire_tensor *results = ARENA_NEW(&self->decoded, wire_tensor, count);
  view_source *views = ARENA_NEW(&self->decoded, view_source, count);
  if (!results || !views) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    const od_tensor *target = result_at(self, i);
    if (!target && i >= call->output_count) continue;
    if (i < call->output_count) views[i].input = get_int(reply);
    if (views[i].input) {
      wire_require(reply, !target && views[i].input > 0 && views[i].input <= call->input_count &&
                              call->inputs[views[i].input - 1]);
      views[i].first = get_int(reply);
      results[i].shape = get_shape(reply);
      continue;
    }
    results[i] = get_tensor(reply);
    wire_require(reply,
                 results[i].dtype == (target ? target->dtype : self->kernel->output_dtypes[i]) &&
                     (!target || od_shapes_compatible(results[i].shape, od_tensor_shape(target))));
  }
  OD_TRY(lane_finish(lent, reply));
  for (int64_t i = 0; i < count; i++) {
    if (views[i].input)
      OD_TRY(od_compute_view_output(call, i, call->inputs[views[i].input - 1], views[i].first,
                                    results[i].shape));
    if (i < call->output_count && !call->outputs[i])
      OD_TRY(od_compute_allocate_output(call, i, results[i].shape));
    if (results[i].dtype == OD_STRING) OD_TRY(move_strings(call, &results[i]));
  }
  for (int64_t i = 0; i < count; i++) {
    if (results[i].count)
      memcpy(result_at(self, i)->data, results[i].data,
             od_dtype_bytes(results[i].dtype, results[i].count));
  }
  return OD_OK;
}

static od_status claim_state(const remote_kernel *self, int64_t serial) {
  int64_t holder = 0;
  if (!self->state_serial || atomic_compare_exchange_strong(self->state_serial, &holder, serial) ||
      holder == serial)
    return OD_OK;
  return od_errorf(OD_DATA_LOSS,
                   "the state of %s was lost, since the worker of plugin '%s' that had it has "
                   "ended, or belongs to the process that "
                   "forked this one. Reload the plugin to start afresh",
                   self->op, self->def->plugin->name);
}

static od_status compute_in_worker(void *untyped, lane *lent) {
  remote_call *self = untyped;
  int64_t handle;
  OD_TRY(claim_state(self->kernel, lent->worker->serial));
  OD_TRY(remote_handle(self->kernel, lent, &handle));
  wire request = wire_writer(&lent->memory, 0), reply;
  put_compute_request(&request, self, handle);
  const lane_limits limits = {self->kernel->def->plugin->options.call_timeout_ms, self->call};
  OD_TRY(lane_ask(lent, &request, limits, &self->decoded, &reply));
  return deliver(self, lent, &reply);
}

static void write_request(void *untyped, int index, wire *out) {
  const remote_call *self = untyped;
  if (index == 0) put_create_request(out, self->kernel);
  if (index == 1) put_compute_request(out, self, 0);
}

static od_status mention_mutable_inputs(const remote_call *self, od_status status) {
  const char *last = NULL;
  for (int64_t i = 0; i < self->call->input_count; i++) {
    const char *name = self->kernel->inputs[i].mutable_name;
    if (!name || name == last) continue;
    od_status earlier = status;
    status = od_errorf(earlier->code,
                       "%s. It may have half written its copy of the mutable input '%s', and the "
                       "caller's is unchanged",
                       earlier->message, last = name);
    od_status_free(earlier);
  }
  return status;
}

od_status remote_compute(void *kernel, od_compute *call) {
  arena_buffer buffer;
  remote_call self = {kernel, call, arena_in(&buffer)};
  stand_in *plugin = self.kernel->def->plugin;
  od_status status = failure_if_set_aside(plugin);
  if (status) {
    (void)plugin->core.hand_over(call);
    return status;
  }
  bool blames_worker;
  status = pool_run(&plugin->workers, compute_in_worker, &self, &blames_worker);
  arena_free(&self.decoded);
  if (!status && plugin->workers.failures_in_a_row && !pool_is_set_aside(&plugin->workers))
    plugin->workers.failures_in_a_row = 0;
  if (!blames_worker) return status;
  status = failure_explain(plugin, (failure){self.kernel->op, "computing", write_request, &self},
                           status);
  if (plugin->options.flags & OD_ISOLATE_FAIL_OVER && plugin->core.hand_over(call))
    failure_warn_of_hand_over(plugin, status);
  return mention_mutable_inputs(&self, status);
}

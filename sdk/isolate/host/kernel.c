#include "sdk/isolate/host/kernel.h"

#include "opdock/sdk/arguments.h"
#include "opdock/tensor.h"

static lane_limits limits_of(const remote_kernel *self) {
  return (lane_limits){self->def->plugin->options.call_timeout_ms, NULL};
}

void put_create_request(wire *out, const remote_kernel *self) {
  void *start = wire_block(out, self->node.size);
  if (start) memcpy(start, self->node.data, self->node.size);
  for (int64_t i = 0; i < self->input_count; i++) put_value(out, self->inputs[i].constant);
}

static od_status destroy_handle(const remote_kernel *self, lane *lent, int64_t handle) {
  wire request = wire_writer(&lent->memory, 0);
  put_int(&request, REQUEST_DESTROY);
  put_int(&request, handle);
  arena decoded = {0};
  od_status status = lane_ask(lent, &request, limits_of(self), &decoded, &(wire){0});
  arena_free(&decoded);
  return status;
}

static od_status create_handle(const remote_kernel *self, lane *lent, int64_t *out_handle) {
  wire request = wire_writer(&lent->memory, 0), reply;
  put_create_request(&request, self);
  arena decoded = {0};
  od_status status = lane_ask(lent, &request, limits_of(self), &decoded, &reply);
  arena_free(&decoded);
  OD_TRY(status);
  *out_handle = get_int(&reply);
  OD_TRY(lane_finish(lent, &reply));
  // The worker has its own copy of the constants.
  if (request.at > self->node.size) region_trim(&lent->memory, self->node.size);
  return OD_OK;
}

od_status remote_handle(remote_kernel *self, lane *lent, int64_t *out_handle) {
  const int64_t serial = lent->worker->serial;
  pool_lock();
  const bool exists = self->serial == serial;
  *out_handle = self->handle;
  pool_unlock();
  if (exists) return OD_OK;
  int64_t made;
  OD_TRY(create_handle(self, lent, &made));
  pool_lock();
  if (self->serial < serial) {
    self->serial = serial;
    self->handle = made;
  }
  *out_handle = self->serial == serial ? self->handle : made;
  pool_unlock();
  // Another thread may have made one first.
  return *out_handle == made ? OD_OK : destroy_handle(self, lent, made);
}

static od_status require_plain_dtypes(const od_dtype *dtypes, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (od_dtype_kind_of(dtypes[i]) == OD_KIND_OBJECT)
      return od_errorf(OD_UNIMPLEMENTED, "it is isolated, so it cannot handle a %s",
                       od_dtype_name(dtypes[i]));
  }
  return OD_OK;
}

static od_status note_inputs(remote_kernel *self, od_node *node, const od_schema *schema) {
  for (int64_t i = 0, index = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    for (int64_t left = od_node_arg_length(node, arg); left > 0; left--, index++) {
      const od_tensor *value =
          arg->flags & OD_ARG_MUTABLE ? NULL : od_node_input_value(node, index);
      self->inputs[index] = (remote_input){value ? od_tensor_retain(value) : NULL,
                                           arg->flags & OD_ARG_MUTABLE ? arg->name : NULL};
      if (value) OD_TRY(arena_own_tensor(&self->memory, self->inputs[index].constant));
    }
  }
  return OD_OK;
}

static od_status keep_node(remote_kernel *self, od_node *node) {
  region temporary;
  OD_TRY(region_create(&temporary));
  wire out = wire_writer(&temporary, 0);
  put_node(&out, REQUEST_CREATE, self->def, node);
  char *copy = out.error ? NULL : ARENA_NEW(&self->memory, char, out.at);
  if (copy) self->node = (od_string){memcpy(copy, temporary.latest->base, out.at), out.at};
  region_close(&temporary);
  OD_TRY(wire_finish(&out));
  return copy ? OD_OK : od_out_of_memory();
}

static od_status describe(remote_kernel *self, od_node *node) {
  const od_schema *schema = od_node_schema(node);
  self->op = schema->name;
  self->input_count = node->input_count;
  self->inputs = ARENA_NEW(&self->memory, remote_input, node->input_count);
  self->output_dtypes = ARENA_NEW(&self->memory, od_dtype, node->output_count);
  if (!self->inputs || !self->output_dtypes) return od_out_of_memory();
  for (int64_t i = 0; i < node->output_count; i++) self->output_dtypes[i] = node->output_dtypes[i];
  if (schema->flags & OD_OP_STATEFUL)
    self->state_serial = self->def->has_create ? &self->own_state_serial : &self->def->state_serial;
  OD_TRY(note_inputs(self, node, schema));
  return keep_node(self, node);
}

static od_status make_in_worker(void *self, lane *lent) {
  return remote_handle(self, lent, &(int64_t){0});
}

static void write_request(void *self, int index, wire *out) {
  if (!index) put_create_request(out, self);
}

static od_status decline(od_status cause) {
  od_status status = od_errorf(OD_UNIMPLEMENTED, "%s", cause->message);
  od_status_free(cause);
  return status;
}

static od_status create(remote_kernel *self, od_node *node) {
  stand_in *plugin = self->def->plugin;
  if (self->def->other_device)
    return od_errorf(OD_UNIMPLEMENTED, "it is isolated, so it runs only on the CPU");
  OD_TRY(require_plain_dtypes(node->input_dtypes, node->input_count));
  OD_TRY(require_plain_dtypes(node->output_dtypes, node->output_count));
  od_status status = failure_if_set_aside(plugin);
  if (status) return decline(status);
  OD_TRY(describe(self, node));
  bool blames_worker;
  status = pool_run(&plugin->workers, make_in_worker, self, &blames_worker);
  if (!blames_worker) return status;
  status = failure_explain(plugin, (failure){self->op, "making a kernel for", write_request, self},
                           status);
  if (!(plugin->options.flags & OD_ISOLATE_FAIL_OVER)) return status;
  failure_warn_of_hand_over(plugin, status);
  return decline(status);
}

od_status remote_create(void *def, od_node *node, void **out_kernel) {
  remote_kernel *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->def = def;
  od_status status = create(self, node);
  if (status) remote_destroy(self);
  *out_kernel = status ? NULL : self;
  return status;
}

static od_status destroy_in_worker(void *self, lane *lent) {
  return destroy_handle(self, lent, ((remote_kernel *)self)->handle);
}

void remote_destroy(void *kernel) {
  remote_kernel *self = kernel;
  pool_run_in(&self->def->plugin->workers, self->serial, destroy_in_worker, self);
  arena_free(&self->memory);
  free(self);
}

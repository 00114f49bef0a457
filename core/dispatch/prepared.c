#include "core/dispatch/prepared.h"

#include <inttypes.h>

#include "core/device/stream.h"
#include "core/dispatch/fast_path.h"
#include "core/dispatch/op_call.h"
#include "core/dispatch/select.h"
#include "core/op/attr.h"

static void free_kernel(void *untyped) {
  prepared_kernel *self = untyped;
  list_free(&self->version.op_entries);
  arena_free(&self->memory);
}

static od_status fill_kernel(const od_prepared *self, prepared_kernel *made) {
  // It may be destroyed after the prepared op is, so it has specs of its own.
  od_tensor_spec *inputs =
      arena_copy(&made->memory, self->inputs, self->input_count, sizeof *inputs);
  if (!inputs) return od_out_of_memory();
  for (int64_t i = 0; i < self->input_count; i++) {
    OD_TRY(op_call_own_spec(&made->memory, &inputs[i]));
  }
  const od_op_call *call = &self->call;
  bound_node node;
  OD_TRY(op_call_bind(self->dispatcher, &made->memory, call, inputs, self->input_count, &node));
  node.store = self->store;
  // The op may have been unloaded and defined anew.
  if (self->outputs &&
      (node.output_count != self->output_count || node.input_count != self->node_input_count)) {
    return od_errorf(OD_FAILED_PRECONDITION, "%s has another number of arguments now", call->op);
  }
  OD_TRY(list_push(&made->version.op_entries, op_entry_of(node.op)));
  const kernel_request request = {.node = &node, .stream = call->stream, .flags = call->flags};
  kernel *chosen;
  od_status status = select_kernel(self->dispatcher, &made->memory, &request, &chosen);
  made->kernel = chosen;
  return node_error(call->op, call->op, status);
}

static od_status make_kernel(reloadable *kernels, const void *first,
                             reloadable_version **out_version) {
  (void)first;
  arena memory = {0};
  prepared_kernel *made = ARENA_NEW(&memory, prepared_kernel, 1);
  if (!made) return od_out_of_memory();
  *made = (prepared_kernel){.version.release = free_kernel, .memory = memory};
  *out_version = &made->version;
  od_status status = fill_kernel((od_prepared *)kernels, made);
  if (status) free_kernel(made);
  return status;
}

static od_status own_request(od_prepared *self, const od_tensor_spec *inputs) {
  arena *memory = &self->memory;
  od_op_call *call = &self->call;
  if (!call->op) return od_errorf(OD_INVALID_ARGUMENT, "the op's name is null");
  call->op = arena_text(memory, call->op);
  self->inputs = arena_copy(memory, inputs, self->input_count, sizeof *inputs);
  if (!call->op || !self->inputs) return od_out_of_memory();
  od_attr *attrs;
  OD_TRY(node_error(call->op, call->op, attrs_copy(memory, call->attrs, call->attr_count, &attrs)));
  call->attrs = attrs;
  for (int64_t i = 0; i < self->input_count; i++) {
    OD_TRY(od_status_prefix(op_call_own_spec(memory, &self->inputs[i]), "%s: input %" PRId64,
                            call->op, i));
  }
  return OD_OK;
}

static const kernel *current_kernel(const od_prepared *self) {
  return ((const prepared_kernel *)atomic_load(&self->kernels.current))->kernel;
}

// The node may have more inputs than were given, since optional ones can be left off.
static od_status list_constants(od_prepared *self, const od_tensor_spec *inputs, int64_t room) {
  const od_tensor **constants = ARENA_NEW(&self->memory, const od_tensor *, room);
  if (!constants) return od_out_of_memory();
  for (int64_t i = 0; i < self->input_count; i++) {
    constants[i] = inputs[i].value;
    if (constants[i]) self->options.constants = constants;
  }
  self->node_input_count = room;
  return OD_OK;
}

static od_status prepare(od_prepared *self, const od_tensor_spec *inputs) {
  OD_TRY(own_request(self, inputs));
  OD_TRY(reloadable_init(&self->kernels, &self->dispatcher->catalog->registry, make_kernel, NULL));
  const bound_node *node = &current_kernel(self)->node;
  OD_TRY(list_constants(self, inputs, node->input_count));
  self->outputs = ARENA_NEW(&self->memory, od_tensor_spec, node->output_count);
  if (!self->outputs) return od_out_of_memory();
  self->output_count = node->output_count;
  for (int64_t i = 0; i < node->output_count; i++) {
    self->outputs[i].dtype = node->output_dtypes[i];
    OD_TRY(arena_shape(&self->memory, node->output_shapes[i], &self->outputs[i].shape));
  }
  return OD_OK;
}

od_status prepared_create(dispatcher *source, od_store *store, const od_op_call *given,
                          const od_tensor_spec *inputs, int64_t input_count,
                          od_prepared **out_prepared) {
  *out_prepared = NULL;
  od_op_call call;
  OD_TRY(op_call_read(given, &call));
  OD_TRY(op_call_check_input_count(input_count));
  arena memory = {0};
  od_prepared *self = ARENA_NEW(&memory, od_prepared, 1);
  if (!self) return od_out_of_memory();
  *self = (od_prepared){.dispatcher = dispatcher_retain(source),
                        .options.checks_inputs = true,
                        .store = store,
                        .call = call,
                        .input_count = input_count,
                        .memory = memory};
  stream_retain(call.stream);
  const dispatch_section section = dispatch_enter(source);
  od_status status = dispatch_leave(section, prepare(self, inputs));
  if (status) {
    od_prepared_release(self);
    return status;
  }
  *out_prepared = self;
  return OD_OK;
}

void od_prepared_release(od_prepared *self) {
  if (!self) return;
  dispatcher *source = self->dispatcher;
  reloadable_free(&self->kernels);
  stream_release(self->call.stream);
  arena_free(&self->memory);
  dispatcher_release(source);
}

int64_t od_prepared_output_count(const od_prepared *self) { return self->output_count; }

od_tensor_spec od_prepared_output(const od_prepared *self, int64_t index) {
  if (index >= 0 && index < self->output_count) return self->outputs[index];
  return (od_tensor_spec){OD_DTYPE_UNKNOWN, od_shape_unknown(), NULL};
}

const od_kernel_choice *od_prepared_kernel(const od_prepared *self) {
  return &current_kernel(self)->choice;
}

od_status od_prepared_run(od_prepared *self, const od_tensor *const *inputs, od_tensor **outputs) {
  const dispatch_section section = dispatch_enter(self->dispatcher);
  const kernel *chosen;
  od_status status = prepared_get_kernel(self, &chosen);
  if (!status) status = kernel_run(chosen, inputs, self->input_count, outputs, &self->options);
  return dispatch_leave(section, status);
}

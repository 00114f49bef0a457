// Runs `compute` on tensors that lie in the lane's region.
#include <fenv.h>

#include "opdock/sdk/dims.h"
#include "opdock/tensor.h"
#include "sdk/isolate/worker/guest.h"
#include "sdk/isolate/worker/last_words.h"

typedef struct guest_call {
  od_compute visible;
  od_compute *lent;
  server *server;
  const guest_kernel *kernel;
  od_shape *output_shapes;
  bool *is_mutable;
  od_status status;
} guest_call;

static od_compute *lent_of(od_compute *call) { return ((guest_call *)call)->lent; }

static od_shape output_shape(od_compute *call, int64_t index) {
  return index >= 0 && index < call->output_count ? ((guest_call *)call)->output_shapes[index]
                                                  : od_shape_unknown();
}

// The tensor keeps the window, so that a kernel may keep the tensor.
static od_status borrow_from_region(const region *memory, wire_tensor given,
                                    od_tensor **out_tensor) {
  atomic_fetch_add(&memory->latest->references, 1);
  const od_borrowed lent = {.struct_size = sizeof lent,
                            .dtype = given.dtype,
                            .shape = given.shape,
                            .data = given.data,
                            .release = window_release,
                            .user_data = memory->latest};
  return od_tensor_borrow(&lent, out_tensor);
}

static od_status check_new_output(od_compute *call, int64_t index, od_dtype dtype, od_shape shape) {
  if (index < 0 || index >= call->output_count || call->outputs[index]) {
    return od_errorf(
        OD_INTERNAL,
        "the kernel of plugin '%s' set output %lld, which does not exist or is set already",
        plugin.entry.name, (long long)index);
  }
  if (!od_shape_is_known(shape))
    return od_errorf(OD_INVALID_ARGUMENT, "a tensor needs every size, but output %lld is %s",
                     (long long)index, od_shape_format(shape).text);
  const od_dtype wanted = ((guest_call *)call)->kernel->output_dtypes[index];
  if ((!dtype || dtype == wanted) && od_shapes_compatible(shape, output_shape(call, index)))
    return OD_OK;
  return od_errorf(
      OD_INVALID_ARGUMENT, "output %lld must be %s%s, but the kernel of plugin '%s' gave %s%s",
      (long long)index, od_dtype_name(wanted), od_shape_format(output_shape(call, index)).text,
      plugin.entry.name, od_dtype_name(dtype ? dtype : wanted), od_shape_format(shape).text);
}

static od_status allocate_output(od_compute *call, int64_t index, od_shape shape) {
  OD_TRY(check_new_output(call, index, OD_DTYPE_UNKNOWN, shape));
  const guest_call *self = (guest_call *)call;
  wire_tensor made = {.dtype = self->kernel->output_dtypes[index], .shape = shape};
  od_tensor **output = (od_tensor **)call->outputs + index;
  if (made.dtype == OD_STRING)
    return od_context_allocate_tensor(plugin.context, OD_STRING, shape, output);
  OD_TRY(od_shape_count(shape, &made.count));
  const uint64_t budget = plugin.memory_budget_bytes ? plugin.memory_budget_bytes : UINT64_MAX / 4;
  if (made.count > INT64_MAX / 128 || od_dtype_bytes(made.dtype, made.count) > budget) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "an output of %s%s is above the memory budget",
                     od_dtype_name(made.dtype), od_shape_format(shape).text);
  }
  made.data = wire_block(&self->server->out, od_dtype_bytes(made.dtype, made.count));
  OD_TRY(wire_finish(&self->server->out));
  return borrow_from_region(&self->server->memory, made, output);
}

static od_status set_output(od_compute *call, int64_t index, const od_tensor *tensor) {
  OD_TRY(check_new_output(call, index, tensor->dtype, od_tensor_shape(tensor)));
  return od_tensor_move_to(tensor, NULL, (od_tensor **)call->outputs + index);
}

static od_status view_output(od_compute *call, int64_t index, const od_tensor *source,
                             int64_t first, od_shape shape) {
  OD_TRY(check_new_output(call, index, source->dtype, shape));
  return od_tensor_view(source, first, shape, (od_tensor **)call->outputs + index);
}

static od_tensor *take_input(od_compute *call, int64_t index) {
  (void)call, (void)index;
  return NULL;
}

static od_status scratch(od_compute *call, uint64_t bytes, void **out_memory) {
  return od_compute_scratch(lent_of(call), bytes, out_memory);
}

static od_status workspace(od_compute *call, uint64_t bytes, od_span *out_span) {
  return od_compute_workspace(lent_of(call), bytes, out_span);
}

static int64_t thread_count(od_compute *call) { return od_compute_thread_count(lent_of(call)); }

typedef struct guest_loop {
  od_task_fn task;
  void *user_data;
  int lane_number;
} guest_loop;

static void run_task(void *untyped, int64_t begin, int64_t end, int64_t worker, void *memory) {
  const guest_loop *loop = untyped;
  last_words_serve(loop->lane_number);
  loop->task(loop->user_data, begin, end, worker, memory);
}

static od_status parallel_for(od_compute *call, int64_t count, int64_t grain,
                              uint64_t scratch_bytes, od_task_fn task, void *user_data) {
  guest_loop loop = {task, user_data, ((guest_call *)call)->server->number};
  return od_compute_parallel_for(lent_of(call), count, grain, scratch_bytes, run_task, &loop);
}

static od_status check_cancelled(od_compute *call) {
  const door *own = ((guest_call *)call)->server->door;
  const od_code code = own ? own->cancellation : 0;
  return code ? od_errorf(code, code == OD_CANCELLED ? "the run was cancelled"
                                                     : "the run passed its deadline")
              : OD_OK;
}

static od_status borrow(od_compute *call, const od_borrowed *borrowed, od_tensor **out_tensor) {
  (void)call;
  return od_tensor_borrow(borrowed, out_tensor);
}

static od_status wrap_object(od_compute *call, od_dtype dtype, const od_object_type *type,
                             void *object, od_tensor **out_tensor) {
  (void)call, (void)dtype;
  *out_tensor = NULL;
  return refuse_object(type, object);
}

void offer_call_functions(od_host *host) {
  host->compute_output_shape = output_shape;
  host->compute_allocate_output = allocate_output;
  host->compute_set_output = set_output;
  host->compute_view_output = view_output;
  host->compute_take_input = take_input;
  host->compute_scratch = scratch;
  host->compute_workspace = workspace;
  host->compute_thread_count = thread_count;
  host->compute_parallel_for = parallel_for;
  host->compute_check_cancelled = check_cancelled;
  host->compute_borrow = borrow;
  host->compute_wrap_object = wrap_object;
}

static od_status read_input(guest_call *self, int64_t index, const od_tensor **out_input) {
  wire *in = &self->server->in;
  const int64_t form = get_int(in);
  self->is_mutable[index] = form == TENSOR_MUTABLE;
  if (form == TENSOR_CONSTANT) *out_input = self->kernel->constants[index];
  if (form < TENSOR_GIVEN) return OD_OK;
  const wire_tensor given = get_tensor(in);
  OD_TRY(wire_finish(in));
  od_tensor *made;
  OD_TRY(given.dtype == OD_STRING ? od_tensor_from_data(OD_STRING, given.shape, given.data, &made)
                                  : borrow_from_region(in->memory, given, &made));
  *out_input = made;
  return arena_own_tensor(in->decoded, made);
}

static od_status read_arguments(guest_call *self) {
  wire *in = &self->server->in;
  od_compute *call = &self->visible;
  const od_tensor **inputs = ARENA_NEW(in->decoded, const od_tensor *, call->input_count);
  self->is_mutable = ARENA_NEW(in->decoded, bool, call->input_count);
  self->output_shapes = ARENA_NEW(in->decoded, od_shape, call->output_count);
  if (!inputs || !self->is_mutable || !self->output_shapes) return od_out_of_memory();
  call->inputs = inputs;
  for (int64_t i = 0; i < call->input_count; i++) OD_TRY(read_input(self, i, &inputs[i]));
  for (int64_t i = 0; i < call->output_count; i++) {
    self->output_shapes[i] = get_shape(in);
    if (get_int(in)) OD_TRY(allocate_output(call, i, self->output_shapes[i]));
  }
  return wire_finish(in);
}

static void put_output(wire *out, const od_compute *call, const od_tensor *output) {
  for (int64_t i = 0; i < call->input_count; i++) {
    const od_tensor *input = call->inputs[i];
    const uint64_t offset = input ? (uintptr_t)output->data - (uintptr_t)input->data : 0;
    if (!input || input->dtype != output->dtype || offset >= od_tensor_bytes(input)) continue;
    put_int(out, i + 1);
    put_int(out, (int64_t)(offset * 8 / od_dtype_bits(input->dtype)));
    put_shape(out, od_tensor_shape(output));
    return;
  }
  put_int(out, 0);
  put_tensor(out, output);
}

static od_status write_results(const guest_call *self) {
  const od_compute *call = &self->visible;
  wire *out = &self->server->out;
  self->server->reply_start = out->at;
  put_status(out, OD_OK);
  for (int64_t i = 0; i < call->output_count; i++) {
    if (!call->outputs[i])
      return od_errorf(OD_INTERNAL, "the kernel of plugin '%s' did not set output %lld",
                       plugin.entry.name, (long long)i);
    put_output(out, call, call->outputs[i]);
  }
  for (int64_t i = 0; i < call->input_count; i++) {
    if (self->is_mutable[i]) put_tensor(out, call->inputs[i]);
  }
  return OD_OK;
}

static _Thread_local guest_call *current;

static od_status call_compute(void *untyped) {
  guest_call *self = untyped;
  return self->kernel->def->compute(self->kernel->state, &self->visible);
}

// The reply is written here, since strings may point into scratch memory.
od_status lent_compute(void *unused, od_compute *lent) {
  (void)unused;
  current->lent = lent;
  current->status = guarded(call_compute, current);
  if (!current->status) current->status = write_results(current);
  return OD_OK;
}

od_status serve_compute(server *self) {
  const guest_kernel *kernel = get_kernel(self);
  od_limit_threads(get_int(&self->in));
  femode_t mode;
  const od_string given = get_bytes(&self->in);
  if (wire_require(&self->in, given.size == sizeof mode))
    fesetmode(memcpy(&mode, given.data, sizeof mode));
  OD_TRY(wire_finish(&self->in));
  od_tensor **outputs = ARENA_NEW(self->in.decoded, od_tensor *, kernel->output_count);
  if (!outputs) return od_out_of_memory();
  guest_call call = {.visible = {sizeof(od_compute), &plugin.host, NULL, outputs,
                                 kernel->input_count, kernel->output_count, NULL},
                     .server = self,
                     .kernel = kernel};
  od_status status = read_arguments(&call);
  current = &call;
  if (!status) status = od_prepared_run(plugin.lender, NULL, NULL);
  current = NULL;
  for (int64_t i = 0; i < kernel->output_count; i++) od_tensor_release(outputs[i]);
  if (!call.status) return status;
  od_status_free(status);
  return call.status;
}

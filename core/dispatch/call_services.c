#include "core/dispatch/call_services.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/dispatch/call.h"
#include "core/tensor/plugin_references.h"
#include "opdock/context.h"

static kernel_call *call_of(od_compute *visible) { return (kernel_call *)visible; }

od_shape host_compute_output_shape(od_compute *visible, int64_t index) {
  if (index < 0 || index >= visible->output_count) return od_shape_unknown();
  const general_call *general = call_of(visible)->general;
  return general ? general->output_shapes[index] : od_tensor_shape(visible->outputs[index]);
}

// Later nodes were planned on the shape function's word, so a kernel is held to it.
static od_status check_new_output(od_compute *visible, int64_t index, od_dtype dtype,
                                  od_shape shape) {
  const kernel *self = call_of(visible)->kernel;
  if (index < 0 || index >= visible->output_count || visible->outputs[index]) {
    return od_errorf(OD_INTERNAL,
                     "the kernel of plugin '%s' set output %" PRId64
                     ", which does not exist or is set already",
                     self->choice.plugin, index);
  }
  OD_TRY(shape_check(shape));
  const od_dtype wanted = self->node.output_dtypes[index];
  const od_shape inferred = call_of(visible)->general->output_shapes[index];
  if ((!dtype || dtype == wanted) && od_shapes_compatible(shape, inferred) &&
      od_shapes_compatible(shape, self->node.output_shapes[index])) {
    return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT,
                   "output %" PRId64 " must be %s%s, but the kernel of plugin '%s' gave %s%s",
                   index, od_dtype_name(wanted), od_shape_format(inferred).text,
                   self->choice.plugin, od_dtype_name(dtype ? dtype : wanted),
                   od_shape_format(shape).text);
}

od_status host_compute_allocate_output(od_compute *visible, int64_t index, od_shape shape) {
  OD_TRY(check_new_output(visible, index, OD_DTYPE_UNKNOWN, shape));
  return call_allocate_output(call_of(visible), index, shape);
}

od_status host_compute_set_output(od_compute *visible, int64_t index, const od_tensor *tensor) {
  OD_TRY(check_new_output(visible, index, tensor->dtype, od_tensor_shape(tensor)));
  ((od_tensor **)visible->outputs)[index] = od_tensor_retain(tensor);
  return OD_OK;
}

od_status host_compute_view_output(od_compute *visible, int64_t index, const od_tensor *source,
                                   int64_t first, od_shape shape) {
  OD_TRY(check_new_output(visible, index, source->dtype, shape));
  return od_tensor_view(source, first, shape, (od_tensor **)visible->outputs + index);
}

od_tensor *host_compute_take_input(od_compute *visible, int64_t index) {
  if (index < 0 || index >= visible->input_count || !call_owns_input(call_of(visible), index)) {
    return NULL;
  }
  od_tensor *input = (od_tensor *)visible->inputs[index];
  od_status status = call_note_writable(call_of(visible), input);
  od_status_free(status);
  return status ? NULL : host_tensor_retain(input);
}

od_status host_compute_scratch(od_compute *visible, uint64_t bytes, void **out_memory) {
  kernel_call *call = call_of(visible);
  const memory_budget *budget = call->kernel->dispatcher->budget;
  uint64_t total = call->scratch ? scratch_used(call->scratch) : 0;
  if (__builtin_add_overflow(total, bytes, &total)) total = UINT64_MAX;
  if ((budget || total > ALWAYS_PLAUSIBLE_BYTES) && !budget_has_room(budget, total)) {
    return budget_error(budget, "a kernel's scratch memory");
  }
  if (!call->scratch) call->scratch = scratch_take(&call->kernel->dispatcher->scratch);
  return call->scratch ? scratch_push(call->scratch, bytes, out_memory) : od_out_of_memory();
}

// The memory goes back to the stream when the call ends, for work that is queued after this call's.
od_status host_compute_workspace(od_compute *visible, uint64_t bytes, od_span *out_span) {
  if (!visible->stream) {
    return od_errorf(OD_FAILED_PRECONDITION,
                     "a CPU kernel has no workspace: use od_compute_scratch");
  }
  const int64_t count = bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
  od_tensor *memory;
  OD_TRY(od_tensor_allocate(visible->stream, OD_UINT8, od_shape_of(1, &count), &memory));
  *out_span = memory->span;
  return tensor_release_with(&call_of(visible)->general->memory, memory);
}

static THREAD_LOCAL int64_t thread_limit;

int64_t od_limit_threads(int64_t most) {
  const int64_t earlier = thread_limit;
  thread_limit = most > 0 ? most : 0;
  return earlier;
}

static THREAD_LOCAL const od_thread_lender *thread_lender;

const od_thread_lender *od_lend_threads(const od_thread_lender *lender) {
  const od_thread_lender *earlier = thread_lender;
  const bool is_usable =
      lender && OD_HAS_FIELD(od_thread_lender, lender, user_data) && lender->run_workers;
  thread_lender = is_usable ? lender : NULL;
  return earlier;
}

int64_t host_compute_thread_count(od_compute *visible) {
  const int64_t count = call_of(visible)->kernel->dispatcher->thread_count;
  return thread_limit && thread_limit < count ? thread_limit : count;
}

// A loop whose tasks may throw. After the first exception, the remaining tasks do nothing.
typedef struct guarded_loop {
  const parallel_loop *loop;
  const owner *owner;
  _Atomic(od_status) error;
} guarded_loop;

typedef struct task_call {
  const parallel_loop *loop;
  int64_t begin, end, worker;
  void *scratch;
} task_call;

static od_status call_task(void *untyped) {
  const task_call *call = untyped;
  call->loop->task(call->loop->user_data, call->begin, call->end, call->worker, call->scratch);
  return OD_OK;
}

static void run_guarded_task(void *untyped, int64_t begin, int64_t end, int64_t worker,
                             void *scratch) {
  guarded_loop *self = untyped;
  if (atomic_load(&self->error)) return;
  od_status status =
      owner_call(self->owner, call_task, &(task_call){self->loop, begin, end, worker, scratch});
  od_status none = OD_OK;
  if (status && !atomic_compare_exchange_strong(&self->error, &none, status))
    od_status_free(status);
}

static od_status run_loop(kernel_call *call, const parallel_loop *loop) {
  thread_pool *pool = call->kernel->dispatcher->pool;
  guarded_loop guarded = {loop, kernel_owner(call->kernel), OD_OK};
  if (!guarded.owner->guard) {
    thread_pool_run(pool, loop);
    return OD_OK;
  }
  parallel_loop wrapped = *loop;
  wrapped.task = run_guarded_task;
  wrapped.user_data = &guarded;
  thread_pool_run(pool, &wrapped);
  od_status error = atomic_load(&guarded.error);
  if (error && !call->task_error) call->task_error = od_errorf(error->code, "%s", error->message);
  return error;
}

od_status host_compute_parallel_for(od_compute *visible, int64_t count, int64_t grain,
                                    uint64_t scratch_bytes, od_task_fn task, void *user_data) {
  if (count <= 0) return OD_OK;
  parallel_loop loop = {.count = count,
                        .grain = grain > 0 ? grain : 1,
                        .thread_count = host_compute_thread_count(visible),
                        .task = task,
                        .user_data = user_data,
                        .lender = thread_lender};
  if (!scratch_bytes) return run_loop(call_of(visible), &loop);
  // Past the limit, the request below is refused as it stands.
  uint64_t total = scratch_bytes;
  if (scratch_bytes <= MAX_TENSOR_BYTES && count > loop.grain) {
    loop.scratch_stride = (scratch_bytes + SCRATCH_ALIGNMENT - 1) & -(uint64_t)SCRATCH_ALIGNMENT;
    total += loop.scratch_stride * (uint64_t)(loop.thread_count - 1);
  }
  void *scratch = NULL;
  OD_TRY(host_compute_scratch(visible, total, &scratch));
  loop.scratch = scratch;
  od_status status = run_loop(call_of(visible), &loop);
  scratch_pop(call_of(visible)->scratch, total);
  return status;
}

od_status host_compute_check_cancelled(od_compute *visible) {
  const run_watch *run = call_of(visible)->options->run;
  return run ? run_watch_poll(run) : OD_OK;
}

od_status host_compute_borrow(od_compute *visible, const od_borrowed *borrowed,
                              od_tensor **out_tensor) {
  OD_TRY(tensor_borrow(borrowed, kernel_owner(call_of(visible)->kernel), out_tensor));
  give_to_plugin(*out_tensor);
  return OD_OK;
}

od_status host_compute_wrap_object(od_compute *visible, od_dtype dtype, const od_object_type *type,
                                   void *object, od_tensor **out_tensor) {
  return tensor_wrap_object(dtype, type, object, kernel_owner(call_of(visible)->kernel),
                            out_tensor);
}

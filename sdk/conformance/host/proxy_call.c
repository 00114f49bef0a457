// What a kernel under test can ask of the host while it computes.
#include "opdock/plugin.h"
#include "opdock/tensor.h"
#include "sdk/conformance/host/heap.h"
#include "sdk/conformance/host/proxy.h"
#include "sdk/conformance/host/subject.h"

enum {
  MAX_GUARDED_SCRATCH = 64,
  MAX_GUARDED_BYTES = 1 << 26,  // The core deals with more, or refuses it.
  SCRATCH_ALIGNMENT = 64,
  SCATTERED_WORKERS = 3
};

typedef struct proxy_call {
  od_compute *real;
  od_compute_fn compute;
  void *kernel;
  od_status task_error;  // The first exception from a parallel task.
  guarded *scratch[MAX_GUARDED_SCRATCH];
  int scratch_count;
  od_compute visible;
} proxy_call;

static od_compute *real(od_compute *call) { return PROXY_OF(proxy_call, call)->real; }

static od_shape output_shape(od_compute *call, int64_t index) {
  return od_compute_output_shape(real(call), index);
}

static od_status judged(od_status status) {
  if (status && status->code != OD_RESOURCE_EXHAUSTED) proxy_seen.wrong_output = true;
  return status;
}

// The core checks the request, and its tensor is then exchanged for one in guarded memory.
static od_status allocate_output(od_compute *call, int64_t index, od_shape shape) {
  if (heap_next_fails()) return od_out_of_memory();
  OD_TRY(judged(od_compute_allocate_output(real(call), index, shape)));
  od_tensor **output = (od_tensor **)&real(call)->outputs[index];
  const od_dtype dtype = (*output)->dtype;
  const uint64_t bytes = od_tensor_bytes(*output);
  if ((*output)->stream || dtype == OD_STRING || bytes > MAX_GUARDED_BYTES) return OD_OK;
  guarded *memory = guard_take((guard_request){bytes, proxy.ends_at_guard ? SCRATCH_ALIGNMENT : 0,
                                               proxy.poison, CHECK_BOUNDS, "output", index});
  od_tensor_release(*output);
  *output = proxy_guarded_tensor(memory, dtype, shape);
  return OD_OK;
}

static od_status set_output(od_compute *call, int64_t index, const od_tensor *tensor) {
  return judged(od_compute_set_output(real(call), index, tensor));
}

static od_status view_output(od_compute *call, int64_t index, const od_tensor *source,
                             int64_t first, od_shape shape) {
  if (heap_next_fails()) return od_out_of_memory();
  return judged(od_compute_view_output(real(call), index, source, first, shape));
}

static od_tensor *take_input(od_compute *call, int64_t index) {
  proxy_seen.asked_for_input = true;
  const bool is_takeable =
      index >= 0 && index < call->input_count && index < 64 && proxy.takeable_inputs >> index & 1;
  return is_takeable ? od_tensor_retain(call->inputs[index]) : NULL;
}

static guarded *take_scratch(uint64_t bytes, int64_t worker) {
  return guard_take((guard_request){bytes, SCRATCH_ALIGNMENT, proxy.poison, CHECK_BOUNDS,
                                    worker < 0 ? "its scratch memory" : "the scratch of worker",
                                    worker});
}

static od_status scratch(od_compute *visible, uint64_t bytes, void **out_memory) {
  proxy_call *call = PROXY_OF(proxy_call, visible);
  if (heap_next_fails()) return od_out_of_memory();
  if (proxy.loops == LOOP_REAL || bytes > MAX_GUARDED_BYTES ||
      call->scratch_count == MAX_GUARDED_SCRATCH) {
    return od_compute_scratch(call->real, bytes, out_memory);
  }
  guarded *memory = call->scratch[call->scratch_count++] = take_scratch(bytes, -1);
  *out_memory = guard_data(memory);
  return OD_OK;
}

static od_status workspace(od_compute *call, uint64_t bytes, od_span *out_span) {
  return heap_next_fails() ? od_out_of_memory() : od_compute_workspace(real(call), bytes, out_span);
}

static int64_t thread_count(od_compute *call) {
  if (proxy.loops == LOOP_REAL) return od_compute_thread_count(real(call));
  return proxy.loops == LOOP_SCATTERED ? SCATTERED_WORKERS : 1;
}

typedef struct task_call {
  od_task_fn task;
  void *user_data;
  int64_t begin, end, worker;
  void *scratch;
} task_call;

static od_status call_task(void *untyped) {
  const task_call *call = untyped;
  call->task(call->user_data, call->begin, call->end, call->worker, call->scratch);
  return OD_OK;
}

static od_status parallel_for(od_compute *call, int64_t count, int64_t grain,
                              uint64_t scratch_bytes, od_task_fn task, void *user_data) {
  if (count <= 0) return OD_OK;
  if (scratch_bytes && heap_next_fails()) return od_out_of_memory();
  if (proxy.loops == LOOP_REAL) {
    return od_compute_parallel_for(real(call), count, grain, scratch_bytes, task, user_data);
  }
  if (scratch_bytes > 16 * (uint64_t)MAX_GUARDED_BYTES) return od_out_of_memory();
  if (grain < 1) grain = 1;
  if (count > grain) proxy_seen.divisible_loop = true;
  const int64_t workers = thread_count(call);
  const int64_t length = workers > 1 && grain < count ? grain : count;
  guarded *memory[SCATTERED_WORKERS] = {0};
  od_status status = OD_OK;
  for (int64_t range = (count - 1) / length; !status && range >= 0; range--) {
    const int64_t worker = range % workers, begin = range * length;
    if (scratch_bytes && !memory[worker]) memory[worker] = take_scratch(scratch_bytes, worker);
    const int64_t end = count - begin < length ? count : begin + length;
    void *own_scratch = scratch_bytes ? guard_data(memory[worker]) : NULL;
    status =
        subject_call(call_task, &(task_call){task, user_data, begin, end, worker, own_scratch});
  }
  for (int i = 0; i < SCATTERED_WORKERS; i++) {
    if (memory[i]) guard_release(memory[i]);
  }
  od_status *first = &PROXY_OF(proxy_call, call)->task_error;
  if (status && !*first) *first = od_errorf(status->code, "%s", status->message);
  return status;
}

static od_status check_cancelled(od_compute *call) {
  return od_compute_check_cancelled(real(call));
}

static od_status borrow(od_compute *call, const od_borrowed *borrowed, od_tensor **out_tensor) {
  if (!heap_next_fails()) return real(call)->host->compute_borrow(real(call), borrowed, out_tensor);
  if (OD_HAS_FIELD(od_borrowed, borrowed, user_data) && borrowed->release) {
    borrowed->release(borrowed->user_data);
  }
  *out_tensor = NULL;
  return od_out_of_memory();
}

static od_status wrap_object(od_compute *call, od_dtype dtype, const od_object_type *type,
                             void *object, od_tensor **out_tensor) {
  if (!heap_next_fails()) {
    return real(call)->host->compute_wrap_object(real(call), dtype, type, object, out_tensor);
  }
  subject_clean_up(type->destroy, object);
  *out_tensor = NULL;
  return od_out_of_memory();
}

void proxy_set_call_functions(od_host *host) {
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

static od_status call_compute(void *untyped) {
  proxy_call *call = untyped;
  return call->compute(call->kernel, &call->visible);
}

od_status proxy_compute(const od_kernel_def *entry, void *kernel, od_compute *core_call) {
  guarded *memory = proxy_take_struct(sizeof(proxy_call), "the od_compute");
  proxy_call *call = guard_data(memory);
  *call = (proxy_call){
      .real = core_call, .compute = entry->compute, .kernel = kernel, .visible = *core_call};
  call->visible.struct_size = proxy_struct_size(sizeof(od_compute));
  call->visible.host = proxy_host();
  proxy_seen.computed = true;
  const heap_phase phase = heap_enter(PHASE_COMPUTE);
  od_status status = subject_call(call_compute, call);
  heap_enter(phase);
  od_status_free(status ? call->task_error : OD_OK);
  if (!status) status = call->task_error;
  // Strings may point into scratch memory, whose bytes stay as they are until it is taken again.
  for (int i = 0; i < call->scratch_count; i++) guard_release(call->scratch[i]);
  guard_release(memory);
  for (int64_t i = 0; !status && i < core_call->output_count; i++) {
    if (!core_call->outputs[i]) job_fail(CHECK_UNWRITTEN, "it did not set output %d", (int)i);
  }
  return status;
}

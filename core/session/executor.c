#include "core/session/executor.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/device/stream.h"
#include "core/dispatch/call.h"
#include "core/session/run_state.h"

executor *executor_create(const plan *planned) {
  const int64_t slot_count = planned->values.count;
  executor *self = calloc(
      1, sizeof *self + (size_t)(2 * (slot_count + planned->widest_step)) * sizeof(od_tensor *));
  if (!self) return NULL;
  self->plan = planned;
  self->tensors = self->storage;
  self->mirrors = self->storage + slot_count;
  self->arguments = (const od_tensor **)self->storage + 2 * slot_count;
  self->results = self->storage + 2 * slot_count + planned->widest_step;
  for (int64_t slot = 0; slot < slot_count; slot++) {
    self->tensors[slot] = (od_tensor *)plan_value_at(planned, slot)->constant;
  }
  return self;
}

void executor_destroy(executor *self) {
  if (!self) return;
  recycler_free(&self->recycler);
  free(self);
}

static int64_t start_time(const executor *self) {
  return self->watch.options.observe ? monotonic_ns() : 0;
}

static void report(const executor *self, od_trace_event event) {
  event.struct_size = sizeof event;
  event.duration_ns = monotonic_ns() - event.start_ns;
  self->watch.options.observe(self->watch.options.user_data, &event);
}

od_status mirror(executor *self, int64_t slot, od_stream *stream, const od_tensor **out_tensor) {
  const od_tensor *source = self->tensors[slot];
  od_tensor **copy = &self->mirrors[slot];
  if (*copy && (*copy)->stream == stream) {
    *out_tensor = *copy;
    return OD_OK;
  }
  od_tensor *moved;
  const int64_t started = start_time(self);
  OD_TRY(od_tensor_move_to(source, stream, &moved));
  const od_stream *from = source->stream;
  od_tensor *displaced = *copy;
  *out_tensor = *copy = moved;
  if (displaced) OD_TRY(tensor_release_with(&self->displaced, displaced));
  if (stream) self->device_has_work = true;
  if (!stream && from && from == self->plan->stream) self->device_has_work = false;
  if (self->watch.options.observe && from != stream) {
    const od_trace_kind between = from ? OD_TRACE_COPY : OD_TRACE_UPLOAD;
    report(self, (od_trace_event){.kind = stream ? between : OD_TRACE_DOWNLOAD,
                                  .name = plan_value_at(self->plan, slot)->producer,
                                  .bytes = od_tensor_bytes(moved),
                                  .start_ns = started});
  }
  return OD_OK;
}

// The output takes over the slot's own reference to an input that it may overwrite, if there is
// one.
static inline od_status invoke_simply(executor *self, const plan_step *step, uint64_t key) {
  const kernel *chosen = step->kernel;
  call_extras extras = {
      .recycler = &self->recycler, .is_last_use = step->is_last_use, .run = &self->watch};
  od_tensor **taken = NULL;
  for (int64_t i = 0; i < chosen->node.input_count && !taken; i++) {
    const od_tensor *input = self->arguments[i];
    if (step->is_last_use[i] && chosen->inputs[i].may_be_overwritten &&
        tensor_core(input)->layout_key == key && tensor_is_exclusive(input)) {
      taken = &self->tensors[step->input_slots[i]];
      extras.is_last_use = NULL;
    }
  }
  od_tensor *result = taken ? *taken : NULL;
  if (!taken) OD_TRY(kernel_error(chosen, recycler_allocate_keyed(&self->recycler, key, &result)));
  od_status status = kernel_has_work(chosen, result)
                         ? call_compute(chosen, self->arguments, &result, &extras)
                         : OD_OK;
  if (status) {
    if (!taken) recycler_release(&self->recycler, result);
    return status;
  }
  if (taken) *taken = NULL;
  self->tensors[step->first_output_slot] = result;
  return OD_OK;
}

static od_status place_arguments(executor *self, const plan_step *step) {
  const kernel *chosen = step->kernel;
  for (int64_t i = 0; i < chosen->node.input_count; i++) {
    const od_tensor *input = self->arguments[i];
    if (kernel_accepts(&chosen->inputs[i], input)) continue;
    OD_TRY(mirror(self, step->input_slots[i], kernel_input_place(&chosen->inputs[i], input),
                  &self->arguments[i]));
  }
  return OD_OK;
}

static od_status invoke_in_general(executor *self, const plan_step *step) {
  const call_extras extras = {&self->recycler, step->is_last_use, &self->watch, NULL};
  self->device_has_work |= step->kernel->stream_lock != NULL;
  od_status status = kernel_invoke(step->kernel, self->arguments, self->results, &extras);
  for (int64_t i = 0; i < step->output_count; i++)
    self->tensors[step->outputs[i]->slot] = self->results[i];
  arena_free(&self->displaced);
  return status;
}

static inline od_status run_kernel(executor *self, const plan_step *step) {
  const kernel *chosen = step->kernel;
  for (int64_t i = 0; i < chosen->node.input_count; i++) {
    self->arguments[i] = self->tensors[step->input_slots[i]];
  }
  const uint64_t key = kernel_simple_output(chosen, self->arguments);
  if (!key) OD_TRY(place_arguments(self, step));
  const int64_t started = start_time(self);
  od_status status = key ? invoke_simply(self, step, key) : invoke_in_general(self, step);
  if (status) {
    if (!step->blocks || status->code != OD_UNIMPLEMENTED) return status;
    od_status_free(status);
    return run_block(self, step, step->blocks);
  }
  if (self->watch.options.observe) {
    report(self, (od_trace_event){.kind = OD_TRACE_COMPUTE,
                                  .name = step->info.name,
                                  .op = step->info.op,
                                  .kernel = step->info.kernel,
                                  .start_ns = started});
  }
  return OD_OK;
}

static od_status run_steps(executor *self, const plan_block *block) {
  for (const plan_step *step = block->first; step && !self->loop_is_over; step = step->next) {
    if (step->kind != STEP_KERNEL) {
      OD_TRY(run_control_step(self, step));
    } else if (!step_is_dead(self, step)) {
      OD_TRY(run_watch_poll(&self->watch));
      OD_TRY(run_kernel(self, step));
    }
    for (const plan_value *value = step->released; value; value = value->next_released) {
      release_slot(self, value->slot);
    }
  }
  return OD_OK;
}

od_status run_block(executor *self, const plan_step *owner, const plan_block *block) {
  if (self->depth == MAX_RUN_NESTING) {
    return step_error(
        owner, od_errorf(OD_RESOURCE_EXHAUSTED, "calls, branches and loops nest more than %d deep",
                         MAX_RUN_NESTING));
  }
  OD_TRY(run_watch_poll(&self->watch));
  self->depth++;
  od_status status = run_steps(self, block);
  self->depth--;
  return status;
}

static od_status take_feeds(executor *self, const od_tensor *const *feeds) {
  for (int64_t i = 0; i < self->plan->feed_count; i++) {
    const plan_value *wanted = plan_value_at(self->plan, i);
    const od_tensor *feed = feeds[i];
    if (!feed) {
      return od_errorf(OD_INVALID_ARGUMENT, "the input '%s:%" PRId64 "' is null", wanted->producer,
                       wanted->index);
    }
    if ((wanted->spec.dtype && feed->dtype != wanted->spec.dtype) ||
        !od_shapes_compatible(od_tensor_shape(feed), wanted->spec.shape)) {
      return plan_feed_mismatch(wanted, feed->dtype, od_tensor_shape(feed));
    }
    self->tensors[i] = od_tensor_retain(feed);
  }
  return OD_OK;
}

static od_status give_fetches(executor *self, od_tensor **fetches) {
  for (int64_t i = 0; i < self->plan->fetch_count; i++) {
    const int64_t slot = self->plan->fetches[i]->slot;
    const od_tensor *result = self->tensors[slot];
    if (!result) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the tensor '%s:%" PRId64 "' has no value: its branch was not taken",
                       self->plan->fetches[i]->producer, self->plan->fetches[i]->index);
    }
    const bool may_stay = !result->stream || self->plan->flags & OD_SESSION_KEEP_ON_DEVICE;
    if (!may_stay || !(result->flags & OD_TENSOR_CONTIGUOUS)) {
      OD_TRY(mirror(self, slot, NULL, &result));
    }
    fetches[i] = od_tensor_retain(result);
  }
  return OD_OK;
}

static od_status run_plan(executor *self, const od_tensor *const *feeds, od_tensor **fetches) {
  OD_TRY(take_feeds(self, feeds));
  OD_TRY(run_steps(self, &self->plan->main));
  return give_fetches(self, fetches);
}

// A deferred error must not be left for the next run. It comes from an earlier step than any
// error that the host met, and may be its cause.
static od_status settle_device(executor *self, od_status status) {
  od_stream *stream = self->plan->stream;
  if (!self->device_has_work) return status;
  self->device_has_work = false;
  if (!status && self->plan->flags & OD_SESSION_KEEP_ON_DEVICE) return stream_flush(stream);
  const int64_t started = start_time(self);
  od_status deferred = od_stream_synchronize(stream);
  if (self->watch.options.observe) {
    report(self,
           (od_trace_event){
               .kind = OD_TRACE_WAIT, .name = stream_device_name(stream), .start_ns = started});
  }
  if (!deferred) return status;
  od_status_free(status);
  return deferred;
}

od_status executor_run(executor *self, const od_run_options *options, const od_tensor *const *feeds,
                       od_tensor **fetches) {
  const plan *planned = self->plan;
  self->watch = run_watch_begin(options);
  self->loop_is_over = false;
  od_status status = settle_device(self, run_plan(self, feeds, fetches));
  arena_free(&self->displaced);
  // After a whole run of kernels alone, nothing but feeds and fetches is left.
  const bool has_control_flow = planned->steps.count > planned->kernel_steps.count;
  const int64_t suspects = status || has_control_flow ? planned->values.count : planned->feed_count;
  for (int64_t slot = 0; slot < suspects; slot++) {
    if (!plan_value_at(planned, slot)->constant) release_slot(self, slot);
  }
  for (int64_t i = 0; i < planned->fetch_count; i++) {
    if (status) {
      od_tensor_release(fetches[i]);
      fetches[i] = NULL;
    }
    if (!planned->fetches[i]->constant) release_slot(self, planned->fetches[i]->slot);
  }
  return status;
}

// The executor's main loop, and the steps that run kernels.
#include "core/base/limits.h"
#include "core/dispatch/fast_path.h"
#include "core/dispatch/mutable_inputs.h"
#include "core/executor/run_state.h"

od_status get_device_copy(executor *self, int64_t slot, od_stream *stream,
                          const od_tensor **out_tensor) {
  const od_tensor *source = self->tensors[slot];
  od_tensor **copy = &self->device_copies[slot];
  if (*copy && (*copy)->stream == stream) {
    *out_tensor = *copy;
    return OD_OK;
  }
  od_tensor *moved;
  const int64_t started = run_watch_now(&self->watch);
  OD_TRY(od_tensor_move_to(source, stream, &moved));
  const od_stream *from = source->stream;
  od_tensor *replaced = *copy;
  *out_tensor = *copy = moved;
  self->has_made_copies = true;
  if (replaced) OD_TRY(tensor_release_with(&self->replaced_copies, replaced));
  if (stream) self->device_has_work = true;
  if (!stream && from && from == self->plan->stream) self->device_has_work = false;
  if (!self->watch.options.observe || from == stream) return OD_OK;
  const od_trace_kind to_device = from ? OD_TRACE_COPY : OD_TRACE_UPLOAD;
  return run_watch_report(&self->watch,
                          (od_trace_event){.kind = stream ? to_device : OD_TRACE_DOWNLOAD,
                                           .name = self->plan->slots[slot].producer,
                                           .bytes = od_tensor_bytes(moved),
                                           .start_ns = started});
}

od_status move_step_input(const call_options *options, int64_t index, od_stream *stream,
                          const od_tensor **out_tensor) {
  executor *self = (executor *)options;
  od_status status = get_device_copy(self, self->step->inputs[index], stream, out_tensor);
  // The copy is an event of its own, and no part of the kernel's time.
  self->step_start_ns = run_watch_now(&self->watch);
  return status;
}

// A copy of a tensor that the kernel has just written, or of a view of one, is out of date.
static void drop_stale_copies(executor *self, const kernel *writer) {
  for (int64_t slot = 0; slot < self->plan->slot_count; slot++) {
    if (!self->device_copies[slot] || !self->tensors[slot] ||
        !overlaps_mutable_input(writer, self->arguments, self->tensors[slot])) {
      continue;
    }
    od_tensor_release(self->device_copies[slot]);
    self->device_copies[slot] = NULL;
  }
}

// If a fused kernel declines the call, `*out_block` is set to its unfused steps. If a guarded
// replacement accepts it, `*out_block` is set to the steps of the replacement.
static inline od_status run_kernel_step(executor *self, const plan_step *step,
                                        const plan_block **out_block) {
  OD_TRY(run_watch_poll(&self->watch));
  const kernel *chosen = step->kernel;
  for (int64_t i = 0; i < step->argument_count; i++) {
    self->arguments[i] = self->tensors[step->inputs[i]];
  }
  const shape_pin *pin = chosen->pins ? kernel_find_pin(chosen, self->arguments) : NULL;
  if (pin && !pin->kernel) {
    *out_block = step->blocks;
    return OD_OK;
  }
  self->step = step;
  self->recycler.large.site = step->output_count ? step->outputs[0] : 0;
  self->step_start_ns = run_watch_now(&self->watch);
  self->options.is_last_use = step->is_last_use;
  self->taken_input = -1;
  od_status status =
      kernel_run(chosen, self->arguments, step->argument_count, self->results, &self->options);
  self->device_has_work |= chosen->locks_stream;
  arena_free(&self->replaced_copies);
  if (chosen->writes_inputs && self->has_made_copies) drop_stale_copies(self, chosen);
  if (status) {
    if (!step->block_count || status->code != OD_UNIMPLEMENTED) return status;
    od_status_free(status);
    *out_block = step->blocks;
    return OD_OK;
  }
  if (step->block_count > REPLACEMENT_BLOCK) {
    *out_block = &step->blocks[REPLACEMENT_BLOCK];
    return OD_OK;
  }
  if (self->taken_input >= 0) self->tensors[step->inputs[self->taken_input]] = NULL;
  for (int64_t i = 0; i < step->output_count; i++) {
    self->tensors[step->outputs[i]] = self->results[i];
    self->results[i] = NULL;
  }
  if (!self->watch.options.observe) return OD_OK;
  return run_watch_report(
      &self->watch, (od_trace_event){.kind = OD_TRACE_COMPUTE,
                                     .name = step->info->name,
                                     .op = step->info->op,
                                     .kernel = pin ? &pin->kernel->choice : step->info->kernel,
                                     .start_ns = self->step_start_ns});
}

static od_status push_frame(executor *self, const plan_step *step, const plan_step *outer_end) {
  if (self->depth == MAX_RUN_NESTING) {
    return step_error(
        step->info, od_errorf(OD_RESOURCE_EXHAUSTED,
                              "calls, branches and loops nest more than %d deep", MAX_RUN_NESTING));
  }
  OD_TRY(run_watch_poll(&self->watch));
  if (self->depth == self->frame_capacity) {
    const int64_t capacity = 2 * self->depth + 8;
    run_frame *frames = reallocarray(self->frames, (size_t)capacity, sizeof *frames);
    if (!frames) return od_out_of_memory();
    self->frames = frames;
    self->frame_capacity = capacity;
  }
  self->frames[self->depth] = (run_frame){step, outer_end, NULL};
  OD_TRY(open_frame(self, &self->frames[self->depth]));
  self->depth++;
  return OD_OK;
}

static inline void release_after(executor *self, const plan_step *step) {
  for (int64_t i = 0; i < step->released_count; i++) release_slot(self, step->released[i]);
}

// Leaves its frames behind if it fails.
static od_status run_blocks(executor *self) {
  const plan_step *step = self->plan->main.begin;
  const plan_step *end = self->plan->main.end;
  for (;;) {
    while (step != end && !self->loop_is_over) {
      const plan_block *inner = NULL;
      if (step->kind != STEP_KERNEL) {
        OD_TRY(start_control_step(self, step, &inner));
      } else if (!step_is_dead(self, step)) {
        OD_TRY(run_kernel_step(self, step, &inner));
      }
      if (inner) {
        OD_TRY(push_frame(self, step, end));
        step = inner->begin;
        end = inner->end;
      } else {
        release_after(self, step++);
      }
    }
    if (!self->depth) return OD_OK;
    run_frame *frame = &self->frames[self->depth - 1];
    if (frame->step->kind == STEP_LOOP && !self->loop_is_over) {
      OD_TRY(run_watch_poll(&self->watch));
      step = frame->step->blocks->begin;
      continue;
    }
    close_frame(self, frame);
    self->depth--;
    release_after(self, frame->step);
    step = frame->step + 1;
    end = frame->outer_end;
  }
}

od_status run_steps(executor *self) {
  od_status status = run_blocks(self);
  while (self->depth) close_frame(self, &self->frames[--self->depth]);
  return status;
}

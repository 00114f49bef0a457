// Records a run as one graph of the device, and launches that for later runs of the same shapes.
//
// While it is recorded, every feed is on the device and nothing can be downloaded. So each value on
// the host comes from constants and shapes alone, and would be the same in each of those runs.
#include "core/executor/run_state.h"
#include "core/tensor/deferred_errors.h"

enum {
  FEWEST_STEPS = 4,  // Fewer would not pay for copying the feeds and fetches.
  FIRST_PATIENCE = 2,
  PATIENCE_FACTOR = 4  // After each recording, so that shapes which keep changing cause few.
};

// A kernel's own lock could be held by a thread that waits for the stream. A replay would
// also bypass a record's counts and a lock's pins.
static bool may_record(const plan_block *block) {
  for (const plan_step *step = block->begin; step < block->end; step++) {
    const kernel *chosen = step->kernel;
    if (step->kind != STEP_KERNEL || chosen->own_lock || chosen->writes_inputs ||
        chosen->is_observed || chosen->pins || chosen->node.op->schema.flags & OD_OP_STATEFUL) {
      return false;
    }
    // The kernel of a guarded replacement only checks shapes.
    if (chosen->locks_stream && !(chosen->entry->def.flags & OD_KERNEL_CAPTURABLE) &&
        step->block_count <= REPLACEMENT_BLOCK) {
      return false;
    }
    for (int64_t i = 0; i < step->block_count; i++) {
      if (!may_record(&step->blocks[i])) return false;
    }
  }
  return true;
}

void replay_init(executor *self) {
  const plan *planned = self->plan;
  if (!planned->stream || planned->flags & OD_SESSION_NO_OPTIMIZATION) return;
  const od_device_def *def = &stream_core(planned->stream)->device->def;
  if (def->capture_begin && def->capture_end && def->graph_launch && def->graph_destroy &&
      planned->kernel_step_count >= FEWEST_STEPS && may_record(&planned->main)) {
    self->replay = (replay){.patience = FIRST_PATIENCE, .memory.stream = planned->stream};
  }
}

void replay_discard(executor *self) {
  replay *state = &self->replay;
  if (!state->tensors) return;
  od_stream *stream = state->memory.stream;
  if (state->graph) {
    od_status_free(stream_drain(stream));
    device_notify(stream_core(stream)->device,
                  &(device_request){.kind = DEVICE_GRAPH_DESTROY, .handle = state->graph});
  }
  for (int64_t i = 0; i < self->plan->feed_count + self->plan->fetch_count; i++)
    od_tensor_release(state->tensors[i]);
  stream_free_held_memory(&state->memory);
  free(state->tensors);
  state->tensors = state->graph = NULL;
}

// Empties the slots, and puts these tensors in those of the feeds.
static void start_from(executor *self, const od_tensor *const *feeds) {
  for (int64_t slot = 0; slot < self->plan->slot_count; slot++) {
    if (!self->plan->slots[slot].constant) release_slot(self, slot);
    if (slot < self->plan->feed_count) self->tensors[slot] = od_tensor_retain(feeds[slot]);
  }
}

static bool is_computed(const plan *planned, int64_t slot) {
  return slot >= planned->feed_count && !planned->slots[slot].constant;
}

static od_status run_and_keep_fetches(executor *self) {
  const plan *planned = self->plan;
  OD_TRY(run_steps(self));
  for (int64_t i = 0; i < planned->fetch_count; i++) {
    const od_tensor *result = self->tensors[planned->fetches[i]];
    if (!is_computed(planned, planned->fetches[i])) continue;
    OD_TRY(tensor_require_plain(result->dtype, planned->stream));
    OD_TRY(tensor_clone(result, &self->replay.tensors[planned->feed_count + i]));
  }
  return OD_OK;
}

// The caller holds the stream's lock, so that no other thread's work is recorded.
static od_status record(executor *self, const od_tensor *const *feeds) {
  const plan *planned = self->plan;
  replay *state = &self->replay;
  state->tensors =
      calloc((size_t)(planned->feed_count + planned->fetch_count) + 1, sizeof(od_tensor *));
  if (!state->tensors) return od_out_of_memory();
  for (int64_t i = 0; i < planned->feed_count; i++) {
    OD_TRY(od_tensor_allocate(planned->stream, feeds[i]->dtype, od_tensor_shape(feeds[i]),
                              &state->tensors[i]));
  }
  OD_TRY(stream_call(planned->stream, (device_request){.kind = DEVICE_CAPTURE_BEGIN}));
  const od_run_options options = self->watch.options;
  self->watch.options = (od_run_options){0};  // An error here is dropped, so nothing may cancel.
  start_from(self, (const od_tensor *const *)state->tensors);
  stream_hold_memory(&state->memory);
  od_status status = run_and_keep_fetches(self);
  start_from(self, feeds);
  stream_hold_memory(NULL);
  self->watch.options = options;
  const device_request end = {.kind = DEVICE_CAPTURE_END, .result = &state->graph};
  keep_first_error(&status, stream_call(planned->stream, end));
  return status;
}

// The caller holds the stream's lock. The feeds are in place.
static od_status launch(executor *self) {
  const plan *planned = self->plan;
  fault_record *faults;
  OD_TRY(stream_pending_faults(planned->stream, &faults));
  OD_TRY(stream_call(planned->stream,
                     (device_request){.kind = DEVICE_GRAPH_LAUNCH, .handle = self->replay.graph}));
  for (int64_t i = 0; i < planned->fetch_count; i++) {
    od_tensor *result = self->replay.tensors[planned->feed_count + i];
    od_tensor **slot = &self->tensors[planned->fetches[i]];
    if (!result || *slot) continue;
    if (result->stream) tensor_note_write(result, result->count, faults);
    // The next launch writes it again, so the host must never be given this very tensor.
    if (result->stream && !(planned->flags & OD_SESSION_KEEP_ON_DEVICE)) {
      *slot = od_tensor_retain(result);
    } else {
      OD_TRY(tensor_clone(result, slot));
    }
  }
  return OD_OK;
}

static bool graph_fits(const executor *self, const od_tensor *const *feeds) {
  for (int64_t i = 0; self->replay.graph && i < self->plan->feed_count; i++) {
    const od_tensor *own = self->replay.tensors[i];
    if (own->dtype != feeds[i]->dtype || !tensor_has_shape(own, od_tensor_shape(feeds[i])))
      return false;
  }
  return self->replay.graph;
}

static void count_repeats(executor *self, const od_tensor *const *feeds) {
  uint64_t shapes = 1;
  for (int64_t i = 0; i < self->plan->feed_count; i++) {
    for (int64_t axis = 0; axis < feeds[i]->rank; axis++)
      shapes = shapes * 1000003 + (uint64_t)feeds[i]->dims[axis];
  }
  self->replay.repeats = shapes == self->replay.shapes ? self->replay.repeats + 1 : 0;
  self->replay.shapes = shapes;
}

od_status replay_steps(executor *self, const od_tensor *const *feeds) {
  od_stream *stream = self->plan->stream;
  replay *state = &self->replay;
  if (self->watch.options.observe) return run_steps(self);
  count_repeats(self, feeds);
  if (state->repeats >= state->patience && !graph_fits(self, feeds)) {
    state->patience *= PATIENCE_FACTOR;
    replay_discard(self);
    OD_TRY(stream_lock(stream));
    od_status failure = stream_unlock(stream, record(self, feeds));
    if (failure) replay_discard(self);
    od_status_free(failure);
  }
  if (!graph_fits(self, feeds)) return run_steps(self);
  OD_TRY(run_watch_poll(&self->watch));
  self->device_has_work = true;
  for (int64_t i = 0; i < self->plan->feed_count; i++) {
    od_tensor *dense;
    OD_TRY(od_tensor_move_to(feeds[i], feeds[i]->stream, &dense));
    od_status status = tensor_assign(state->tensors[i], dense);
    od_tensor_release(dense);
    OD_TRY(status);
  }
  OD_TRY(stream_lock(stream));
  od_status status = stream_unlock(stream, launch(self));
  if (od_status_code(status) != OD_UNIMPLEMENTED) return status;
  od_status_free(status);
  return run_steps(self);
}

#include "core/executor/executor.h"

#include <inttypes.h>

#include "core/device/stream.h"
#include "core/executor/run_state.h"

executor *executor_create(const plan *planned) {
  const int64_t slot_count = planned->slot_count;
  const int64_t pointer_count = 2 * (slot_count + planned->widest_step);
  executor *self = calloc(
      1, sizeof *self + (size_t)pointer_count * sizeof(od_tensor *) + (size_t)slot_count + 1);
  if (!self) return NULL;
  self->options = (call_options){.recycler = &self->recycler,
                                 .run = &self->watch,
                                 .taken_input = &self->taken_input,
                                 .move_input = move_step_input};
  self->plan = planned;
  self->recycler.large.site_escapes = (bool *)(self->storage + pointer_count);
  self->tensors = self->storage;
  self->device_copies = self->storage + slot_count;
  self->arguments = (const od_tensor **)self->storage + 2 * slot_count;
  self->results = self->storage + 2 * slot_count + planned->widest_step;
  for (int64_t slot = 0; slot < slot_count; slot++) {
    self->tensors[slot] = (od_tensor *)planned->slots[slot].constant;
  }
  replay_init(self);
  return self;
}

void executor_destroy(executor *self) {
  if (!self) return;
  replay_discard(self);
  recycler_free(&self->recycler);
  free(self->frames);
  free(self);
}

bool executor_decay(executor *self) { return activations_decay(&self->recycler.large); }

static od_status take_feeds(executor *self, const od_tensor *const *feeds) {
  for (int64_t i = 0; i < self->plan->feed_count; i++) {
    const plan_slot *slot = &self->plan->slots[i];
    const od_tensor_spec *wanted = &self->plan->feeds[i];
    const od_tensor *feed = feeds[i];
    if (!feed) {
      return od_errorf(OD_INVALID_ARGUMENT, "the input '%s:%" PRId64 "' is null", slot->producer,
                       slot->index);
    }
    if ((wanted->dtype && feed->dtype != wanted->dtype) ||
        !od_shapes_compatible(od_tensor_shape(feed), wanted->shape)) {
      return feed_mismatch(slot->producer, slot->index, wanted, feed->dtype, od_tensor_shape(feed));
    }
    self->tensors[i] = od_tensor_retain(feed);
  }
  return OD_OK;
}

static od_status give_fetches(executor *self, od_tensor **fetches) {
  for (int64_t i = 0; i < self->plan->fetch_count; i++) {
    const int64_t slot = self->plan->fetches[i];
    const od_tensor *result = self->tensors[slot];
    if (!result) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the tensor '%s:%" PRId64 "' has no value: its branch was not taken",
                       self->plan->slots[slot].producer, self->plan->slots[slot].index);
    }
    const bool may_stay = !result->stream || self->plan->flags & OD_SESSION_KEEP_ON_DEVICE;
    if (!may_stay || !(result->flags & OD_TENSOR_CONTIGUOUS)) {
      OD_TRY(get_device_copy(self, slot, NULL, &result));
    }
    fetches[i] = od_tensor_retain(result);
  }
  return OD_OK;
}

static od_status run_plan(executor *self, const od_tensor *const *feeds, od_tensor **fetches) {
  OD_TRY(take_feeds(self, feeds));
  OD_TRY(self->replay.patience ? replay_steps(self, feeds) : run_steps(self));
  return give_fetches(self, fetches);
}

// Waits for the device, so that a deferred error is not left for the next run. Such an error
// replaces any that the host met, since it comes from an earlier step and may be the cause.
static od_status settle_device(executor *self, od_status status) {
  od_stream *stream = self->plan->stream;
  if (!self->device_has_work) return status;
  self->device_has_work = false;
  if (!status && self->plan->flags & OD_SESSION_KEEP_ON_DEVICE) {
    return stream_call(stream, (device_request){.kind = DEVICE_FLUSH});
  }
  const int64_t started = run_watch_now(&self->watch);
  od_status deferred = od_stream_synchronize(stream);
  if (self->watch.options.observe) {
    const od_trace_event event = {
        .kind = OD_TRACE_WAIT, .name = stream_device_name(stream), .start_ns = started};
    keep_first_error(&status, run_watch_report(&self->watch, event));
  }
  if (!deferred) return status;
  od_status_free(status);
  return deferred;
}

od_status executor_run(executor *self, const od_run_options *options, const od_tensor *const *feeds,
                       od_tensor **fetches) {
  const plan *planned = self->plan;
  self->watch = run_watch_begin(options, dispatcher_host(planned->dispatcher));
  self->loop_is_over = self->has_made_copies = false;
  od_status status = settle_device(self, run_plan(self, feeds, fetches));
  arena_free(&self->replaced_copies);
  // A run that succeeded, and had no control flow, has released every slot but the feeds and
  // fetches.
  const int64_t used_slots =
      status || planned->has_control_flow ? planned->slot_count : planned->feed_count;
  for (int64_t slot = 0; slot < used_slots; slot++) {
    if (!planned->slots[slot].constant) release_slot(self, slot);
  }
  for (int64_t i = 0; i < planned->fetch_count; i++) {
    if (status) {
      od_tensor_release(fetches[i]);
      fetches[i] = NULL;
    }
    if (!planned->slots[planned->fetches[i]].constant) release_slot(self, planned->fetches[i]);
  }
  if (self->recycler.large.first) activations_end_run(&self->recycler.large);
  return status;
}

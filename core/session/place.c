// The second half of planning: where each step runs, with which kernel, and when tensors die.
#include "core/device/stream.h"
#include "core/dispatch/select.h"
#include "core/session/plan.h"
#include "core/tensor/tensor.h"

static plan_value *output_of(const plan *self, const plan_step *step, int64_t index) {
  return plan_value_at(self, step->first_output_slot + index);
}

static bool reads_shapes_only(const plan_step *step) {
  return step->node.op->schema.flags & OD_OP_READS_SHAPES_ONLY;
}

static void trace_origins(const plan *self, const plan_step *step) {
  bool on_host = !(step->node.op->schema.flags & OD_OP_STATEFUL);
  bool any_from_shapes = false;
  bool all_from_shapes = on_host;
  for (int64_t i = 0; i < step->node.input_count; i++) {
    const plan_value *input = step->inputs[i];
    on_host &= input->constant || input->is_small_and_on_host;
    any_from_shapes |= input->is_from_shapes;
    all_from_shapes &= input->constant || input->is_from_shapes;
  }
  for (int64_t i = 0; i < step->node.output_count; i++) {
    plan_value *output = output_of(self, step, i);
    output->is_small_and_on_host = on_host || reads_shapes_only(step);
    output->is_from_shapes = (any_from_shapes && all_from_shapes) || reads_shapes_only(step);
  }
}

// Shape arithmetic is what can be computed from the host's own data and is needed there: on the
// device it would cost a wait. The step's readers have been placed already.
static bool is_shape_arithmetic(const plan *self, const plan_step *step) {
  for (int64_t i = 0; !reads_shapes_only(step) && i < step->node.output_count; i++) {
    const plan_value *output = output_of(self, step, i);
    if (output->is_small_and_on_host && output->is_wanted_on_host) return true;
  }
  return false;
}

static od_status choose_kernel(plan *self, plan_step *step) {
  const bool stays_on_host = self->stream && is_shape_arithmetic(self, step);
  // What comes from shapes alone is no fallback either, if the device has no kernel for it.
  const bool from_shapes = step->node.output_count && output_of(self, step, 0)->is_from_shapes;
  kernel *chosen;
  od_status status =
      select_kernel(self->context, &self->memory, &step->node, stays_on_host ? NULL : self->stream,
                    from_shapes ? 0 : self->flags, &chosen);
  if (status) return node_error(step->node.name, step->node.op->schema.name, status);
  if (from_shapes) chosen->choice.is_fallback = false;
  step->kernel = chosen;
  for (int64_t i = 0; i < step->node.input_count; i++) {
    step->inputs[i]->is_wanted_on_host |= stays_on_host || chosen->inputs[i].in_host_memory;
  }
  return OD_OK;
}

static od_status upload_constant(plan *self, plan_value *value) {
  if (value->uploaded) return OD_OK;
  od_tensor *copy;
  OD_TRY(od_status_prefix(od_tensor_move_to(value->constant, self->stream, &copy),
                          "uploading the constant '%s'", value->producer));
  copy->flags |= OD_TENSOR_READ_ONLY;
  OD_TRY(tensor_release_with(&self->memory, copy));
  OD_TRY(plan_add_value(self, value->producer, value->index, &value->uploaded));
  value->uploaded->spec = value->spec;
  value->uploaded->home = self->stream;
  value->uploaded->constant = copy;
  return OD_OK;
}

static od_step_input describe_transfer(const plan_value *value, const od_stream *wanted) {
  return (od_step_input){.struct_size = sizeof(od_step_input),
                         .is_constant = value->constant != NULL,
                         .producer = value->producer,
                         .index = value->index,
                         .from_device = stream_device_name(value->home),
                         .to_device = stream_device_name(wanted)};
}

static od_status connect_inputs(plan *self, plan_step *step) {
  const kernel *chosen = step->kernel;
  const int64_t count = step->node.input_count;
  od_step_input *described = ARENA_NEW(&self->memory, od_step_input, count);
  const od_step_input **listed = ARENA_NEW(&self->memory, const od_step_input *, count);
  step->input_slots = ARENA_NEW(&self->memory, int64_t, count);
  if (!described || !listed || !step->input_slots) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    plan_value *value = step->inputs[i];
    od_stream *wanted = chosen->inputs[i].stays ? value->home : chosen->inputs[i].stream;
    described[i] = describe_transfer(value, wanted);
    listed[i] = &described[i];
    if (value->constant && wanted) {
      OD_TRY(upload_constant(self, value));
      value = step->inputs[i] = value->uploaded;
    }
    step->input_slots[i] = value->slot;
  }
  step->info = (od_step_info){sizeof(od_step_info), step->node.name, step->node.op->schema.name,
                              &chosen->choice,      listed,          count};
  if (count > self->most_inputs) self->most_inputs = count;
  return OD_OK;
}

// Only for drawing the plan: a run goes by where each tensor really is.
static void predict_homes(const plan *self, const plan_step *step) {
  const kernel *chosen = step->kernel;
  for (int64_t i = 0; i < step->node.output_count; i++) {
    const bool is_view = chosen->sets_outputs && i < step->node.input_count &&
                         chosen->inputs[i].stays && !reads_shapes_only(step) &&
                         step->node.input_dtypes[i] == step->node.output_dtypes[i];
    output_of(self, step, i)->home = is_view ? step->inputs[i]->home : chosen->output_streams[i];
  }
}

// Called for the steps in reverse, so the first reader met is the last to run.
static od_status find_deaths(plan *self, plan_step *step) {
  const int64_t input_count = step->node.input_count;
  step->is_last_use = ARENA_NEW(&self->memory, bool, input_count);
  step->dead_slots = ARENA_NEW(&self->memory, int64_t, input_count + step->node.output_count);
  if (!step->is_last_use || !step->dead_slots) return od_out_of_memory();
  for (int64_t i = 0; i < step->node.output_count; i++) {
    const plan_value *output = output_of(self, step, i);
    if (!output->is_read_later) step->dead_slots[step->dead_count++] = output->slot;
  }
  for (int64_t i = 0; i < input_count; i++) step->inputs[i]->uses_in_step++;
  for (int64_t i = 0; i < input_count; i++) {
    plan_value *input = step->inputs[i];
    if (!input->is_read_later && !input->constant) {
      step->dead_slots[step->dead_count++] = input->slot;
      // A tensor that the step reads twice must not be overwritten as one of them.
      step->is_last_use[i] = input->uses_in_step == 1;
    }
    input->is_read_later = true;
    input->uses_in_step = 0;
  }
  return OD_OK;
}

static od_status connect_fetches(plan *self) {
  self->fetch_sources = ARENA_NEW(&self->memory, od_step_input, self->fetch_count);
  if (!self->fetch_sources) return od_out_of_memory();
  for (int64_t i = 0; i < self->fetch_count; i++) {
    plan_value *value = self->fetches[i];
    value->is_read_later = true;
    self->fetch_sources[i] =
        describe_transfer(value, self->flags & OD_SESSION_KEEP_ON_DEVICE ? value->home : NULL);
  }
  return OD_OK;
}

od_status plan_place(plan *self) {
  const int64_t count = self->steps.count;
  for (int64_t i = 0; i < count; i++) trace_origins(self, self->steps.items[i]);
  for (int64_t i = count - 1; i >= 0; i--) OD_TRY(choose_kernel(self, self->steps.items[i]));
  for (int64_t i = 0; i < count; i++) {
    OD_TRY(connect_inputs(self, self->steps.items[i]));
    predict_homes(self, self->steps.items[i]);
  }
  OD_TRY(connect_fetches(self));
  for (int64_t i = count - 1; i >= 0; i--) OD_TRY(find_deaths(self, self->steps.items[i]));
  return OD_OK;
}

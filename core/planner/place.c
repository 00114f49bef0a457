// Where each step of a plan runs, and with which kernel.
#include "core/device/stream.h"
#include "core/dispatch/select.h"
#include "core/graph/fold.h"
#include "core/planner/draft.h"
#include "core/planner/group_hooks.h"
#include "core/planner/shared_state.h"
#include "core/tensor/page_out.h"
#include "core/tensor/tensor.h"

// Each pass follows values around the loops once more. Stopping early only costs an extra copy in a
// run.
enum { MOST_ORIGIN_PASSES = 4 };

static bool reads_shapes_only(const draft_step *step) {
  return step->node.op->schema.flags & OD_OP_READS_SHAPES_ONLY;
}

static void trace_kernel_origins(const draft_step *step) {
  bool on_host = !(step->node.op->schema.flags & OD_OP_STATEFUL) &&
                 !(step->node.op->input_flags & OD_ARG_MUTABLE);
  bool any_from_shapes = false;
  bool all_from_shapes = on_host;
  for (int64_t i = 0; i < step->node.input_count; i++) {
    const draft_value *input = step->inputs[i];
    on_host &= input->constant || input->is_small_and_on_host;
    any_from_shapes |= input->is_from_shapes;
    all_from_shapes &= input->constant || input->is_from_shapes;
  }
  for (int64_t i = 0; i < step->output_count; i++) {
    draft_value *output = step->outputs[i];
    output->is_small_and_on_host = on_host || reads_shapes_only(step);
    output->is_from_shapes = (any_from_shapes && all_from_shapes) || reads_shapes_only(step);
  }
}

// The arguments [*out_first, *out_end) are those that a step without a kernel may pass to `output`.
static void sources_of(const draft_step *step, int64_t output, int64_t *out_first,
                       int64_t *out_end) {
  *out_first = step->kind == STEP_SWITCH || step->kind == STEP_MERGE ? 0 : output;
  *out_end = *out_first + 1;
  if (step->kind == STEP_MERGE) *out_end = output == 0 ? step->argument_count : 0;
  if (step->kind == STEP_CALL) *out_end = 0;
}

static void trace_passed_origins(const draft_step *step) {
  for (int64_t output = 0, first, end; output < step->output_count; output++) {
    sources_of(step, output, &first, &end);
    for (int64_t i = first; i < end; i++) {
      const draft_value *source = step->inputs[i];
      step->outputs[output]->is_small_and_on_host &=
          source->is_small_and_on_host ||
          (source->constant && source->constant->count <= SHAPE_SIZED_COUNT);
    }
  }
}

static bool is_counter_dtype(od_dtype dtype) {
  return dtype == OD_INT32 || dtype == OD_INT64 || dtype == OD_BOOL;
}

// Finds the values that are small and on the host. One that several steps write is assumed to be so
// until one of those steps shows otherwise.
static void trace_origins(const draft *self) {
  const bool has_control_flow = self->steps.count > self->kernel_steps.count;
  for (int pass = 0; pass <= (has_control_flow ? MOST_ORIGIN_PASSES : 1); pass++) {
    for (int64_t i = 0; i < self->steps.count; i++) {
      const draft_step *step = self->steps.items[i];
      if (pass > 0) {
        (step->kind == STEP_KERNEL ? trace_kernel_origins : trace_passed_origins)(step);
        continue;
      }
      for (int64_t k = 0; k < step->output_count; k++) {
        step->outputs[k]->is_small_and_on_host = step->kind != STEP_CALL;
      }
    }
  }
}

// Marks the inputs of a control step that are wanted on the host: conditions, loop counters, and
// whatever is passed on to a value that is wanted there.
static void trace_passed_wants(const draft_step *step) {
  if (step->kind == STEP_SWITCH || step->kind == STEP_TEST || step->kind == STEP_BRANCH) {
    if (step->argument_count) step->inputs[step->argument_count - 1]->is_wanted_on_host = true;
  }
  for (int64_t output = 0, first, end; output < step->output_count; output++) {
    const draft_value *passed = step->outputs[output];
    const bool is_counter =
        passed->is_carried && passed->is_small_and_on_host && is_counter_dtype(passed->spec.dtype);
    sources_of(step, output, &first, &end);
    for (int64_t i = first; i < end; i++) {
      step->inputs[i]->is_wanted_on_host |= passed->is_wanted_on_host || is_counter;
    }
  }
}

// A step is shape arithmetic if its inputs are on the host and its result is needed there. Running
// it on the device would cost a wait. The step's readers have been placed already.
static bool is_shape_arithmetic(const draft_step *step) {
  for (int64_t i = 0; !reads_shapes_only(step) && i < step->node.output_count; i++) {
    const draft_value *output = step->outputs[i];
    if (output->is_small_and_on_host && output->is_wanted_on_host) return true;
  }
  return false;
}

// Hides large constant inputs from the Create_fn, so that it prepacks nothing.
static void hide_large_constants(bound_node *node) {
  for (od_tensor_spec *input = node->inputs; input < node->inputs + node->input_count; input++) {
    if (input->value && input->value->count > SHAPE_SIZED_COUNT) input->value = NULL;
  }
}

static od_status make_kernel(draft *self, draft_step *step, bool stays_on_host) {
  // Shape arithmetic that the device has no kernel for runs on the host, and does not count as a
  // fallback.
  const bool from_shapes = step->node.output_count && step->outputs[0]->is_from_shapes;
  if (self->flags & OD_SESSION_NO_OPTIMIZATION) hide_large_constants(&step->node);
  const kernel_request request = {.node = &step->node,
                                  .stream = stays_on_host ? NULL : self->stream,
                                  .flags = from_shapes ? 0 : self->flags,
                                  .existing = step->kernel};
  kernel *chosen = NULL;
  od_status status = self->flags & OD_SESSION_SHARE_STATE
                         ? find_shared_kernel(self, step, &request, &chosen)
                         : OD_OK;
  if (!status && !chosen) status = select_kernel(self->dispatcher, self->kept, &request, &chosen);
  OD_TRY(step_error(step->info, status));
  if (from_shapes) chosen->choice.is_fallback = false;
  step->kernel = chosen;
  return OD_OK;
}

static od_status choose_kernel(draft *self, draft_step *step) {
  const bool is_group = step->block_count;
  const bool stays_on_host = self->stream && !is_group && is_shape_arithmetic(step);
  if (!is_group) OD_TRY(make_kernel(self, step, stays_on_host));
  for (int64_t i = 0; i < step->node.input_count; i++) {
    step->inputs[i]->is_wanted_on_host |= stays_on_host || step->kernel->inputs[i].in_host_memory;
  }
  for (int64_t i = 0; i < step->block_count; i++) {
    for (draft_step *member = step->blocks[i].last; member; member = member->previous) {
      if (i != REPLACEMENT_BLOCK) hide_large_constants(&member->node);
      OD_TRY(choose_kernel(self, member));
    }
  }
  return is_group ? connect_group_to_hooks(self, step) : OD_OK;
}

static od_status upload_constant(draft *self, draft_value *value) {
  if (value->uploaded) return OD_OK;
  od_tensor *copy;
  OD_TRY(od_status_prefix(od_tensor_move_to(value->constant, self->stream, &copy),
                          "uploading the constant '%s'", value->producer));
  copy->flags |= OD_TENSOR_READ_ONLY;
  tensor_page_out(value->constant);
  OD_TRY(tensor_release_with(self->kept, copy));
  OD_TRY(draft_add_value(self, value->producer, value->index, &value->uploaded));
  value->uploaded->spec = value->spec;
  value->uploaded->expected_stream = self->stream;
  value->uploaded->constant = copy;
  return OD_OK;
}

static od_step_input describe_transfer(const draft_value *value, const od_stream *wanted) {
  return (od_step_input){.struct_size = sizeof(od_step_input),
                         .is_constant = value->constant != NULL,
                         .producer = value->producer,
                         .index = value->index,
                         .from_device = stream_device_name(value->expected_stream),
                         .to_device = stream_device_name(wanted)};
}

static od_status connect_kernel(draft *self, draft_step *step) {
  const kernel *chosen = step->kernel;
  const int64_t count = step->node.input_count;
  od_step_input *described = ARENA_NEW(self->kept, od_step_input, count);
  const od_step_input **listed = ARENA_NEW(self->kept, const od_step_input *, count);
  if (!described || !listed) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    draft_value *value = step->inputs[i];
    od_stream *wanted = chosen->inputs[i].stays || value == self->absent ? value->expected_stream
                                                                         : chosen->inputs[i].stream;
    described[i] = describe_transfer(value, wanted);
    listed[i] = &described[i];
    if (value->constant && wanted) {
      OD_TRY(upload_constant(self, value));
      step->inputs[i] = value->uploaded;
    }
  }
  *step->info = (od_step_info){sizeof(od_step_info), step->node.name, step->node.op->schema.name,
                               &chosen->choice,      listed,          count};
  return OD_OK;
}

// The prediction only describes the plan to hosts. A run goes by where each tensor really is.
static void predict_streams(const draft_step *step) {
  for (int64_t i = 0, first, end; step->kind != STEP_KERNEL && i < step->output_count; i++) {
    sources_of(step, i, &first, &end);
    if (first < end) step->outputs[i]->expected_stream = step->inputs[first]->expected_stream;
  }
  const kernel *chosen = step->kernel;
  for (int64_t i = 0; i < step->node.output_count; i++) {
    const bool is_view = chosen->sets_outputs && i < step->node.input_count &&
                         chosen->inputs[i].stays && !reads_shapes_only(step) &&
                         step->node.input_dtypes[i] == step->node.output_dtypes[i];
    step->outputs[i]->expected_stream =
        is_view ? step->inputs[i]->expected_stream : chosen->output_streams[i];
  }
}

static od_status connect_step(draft *self, draft_step *step) {
  if (step->kind == STEP_KERNEL) {
    for (int64_t i = 0; i < step->block_count; i++) {
      for (draft_step *member = step->blocks[i].first; member; member = member->next)
        OD_TRY(connect_step(self, member));
    }
    OD_TRY(connect_kernel(self, step));
  }
  predict_streams(step);
  return OD_OK;
}

static od_status connect_fetches(draft *self) {
  self->fetch_sources = ARENA_NEW(self->kept, od_step_input, self->fetch_count);
  if (!self->fetch_sources) return od_out_of_memory();
  for (int64_t i = 0; i < self->fetch_count; i++) {
    const draft_value *value = self->fetches[i];
    self->fetch_sources[i] = describe_transfer(
        value, self->flags & OD_SESSION_KEEP_ON_DEVICE ? value->expected_stream : NULL);
  }
  return OD_OK;
}

od_status draft_place(draft *self) {
  if (self->stream) trace_origins(self);
  for (int64_t i = self->steps.count - 1; i >= 0; i--) {
    draft_step *step = self->steps.items[i];
    if (step->kind == STEP_KERNEL) {
      OD_TRY(choose_kernel(self, step));
    } else {
      trace_passed_wants(step);
    }
  }
  for (int64_t i = 0; i < self->steps.count; i++) OD_TRY(connect_step(self, self->steps.items[i]));
  return connect_fetches(self);
}

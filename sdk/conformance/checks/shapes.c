#include "sdk/conformance/checks/shapes.h"

#include "sdk/conformance/cases/elements.h"

enum { INPUTS_HIDDEN_IN_TURN = 6 };

static od_tensor_spec specify(const od_tensor *tensor, knowledge known) {
  static int64_t unknown_dims[OD_DIMS_MAX_RANK];
  od_tensor_spec spec = od_spec_like(tensor);
  if (!tensor) return spec;
  if (known == KNOWS_VALUE && !dtype_is_object(tensor->dtype)) spec.value = tensor;
  if (known == KNOWS_DTYPE) spec.shape = od_shape_unknown();
  if (known == KNOWS_RANK) spec.shape.dims = memset(unknown_dims, 0xff, sizeof unknown_dims);
  return spec;
}

void specify_inputs(const step *call, const od_tensor *const *tensors, knowledge known,
                    od_tensor_spec *out_specs) {
  for (int i = 0; i < call->input_count; i++) {
    out_specs[i] = specify(tensors[i], known);
    if (out_specs[i].value && step_input_has(call, i, OD_ARG_MUTABLE)) out_specs[i].value = NULL;
  }
}

od_status prepare_step(od_context *context, const step *call, const char *label, od_stream *stream,
                       const od_tensor_spec *specs, od_prepared **out_prepared) {
  od_attr attrs[MAX_ATTRS + 1];
  memcpy(attrs, call->attrs, (size_t)call->attr_count * sizeof *attrs);
  if (label) attrs[call->attr_count] = od_attr_string("_kernel", label);
  const od_op_call described = {.struct_size = sizeof described,
                                .flags = label ? OD_NO_FALLBACK : 0,
                                .op = call->schema->name,
                                .attrs = attrs,
                                .attr_count = call->attr_count + (label != NULL),
                                .stream = stream};
  return od_prepare(context, &described, specs, call->input_count, out_prepared);
}

od_status run_and_wait(od_prepared *prepared, od_stream *stream, const od_tensor *const *inputs,
                       od_tensor **outputs) {
  od_status status = od_prepared_run(prepared, inputs, outputs);
  od_status deferred = od_stream_synchronize(stream);
  if (!status) return deferred;
  od_status_free(deferred);
  return status;
}

od_status infer_outputs(const rig *setup, const step *call, const od_tensor *const *tensors,
                        od_prepared **out_inferred) {
  od_tensor_spec specs[MAX_TENSORS];
  specify_inputs(call, tensors, KNOWS_VALUE, specs);
  return prepare_step(setup->context, call, LABEL_SHAPES, NULL, specs, out_inferred);
}

bool outputs_are_excessive(const test_case *c, const od_prepared *inferred) {
  for (int64_t i = 0; i < od_prepared_output_count(inferred); i++) {
    const od_shape shape = od_prepared_output(inferred, i).shape;
    double count = 1;
    for (int64_t axis = 0; axis < shape.rank; axis++) {
      if (shape.dims[axis] > 0) count *= (double)shape.dims[axis];
    }
    if (count > (double)c->most_elements || i == MAX_TENSORS) return true;
  }
  return false;
}

static void check_specs(const rig *setup, const step *call, const od_tensor_spec *specs,
                        const od_shape *outputs) {
  char activity[sizeof current_job->activity] = "when its shape function was given";
  for (int i = 0; i < call->input_count; i++) {
    const size_t used = strlen(activity);
    snprintf(activity + used, sizeof activity - used, " %.80s",
             od_shape_format(specs[i].shape).text);
  }
  job_enter(CHECK_SHAPES, activity);
  od_prepared *inferred;
  od_status status = prepare_step(setup->context, call, LABEL_SHAPES, NULL, specs, &inferred);
  if (status) job_fail(CHECK_SHAPES, "it refused what may be valid: %s", status->message);
  for (int64_t i = 0; i < od_prepared_output_count(inferred); i++) {
    const od_shape claimed = od_prepared_output(inferred, i).shape;
    if (od_shapes_compatible(claimed, outputs[i])) continue;
    job_fail(CHECK_SHAPES, "it gave %s for output %d, which turns out to be %s",
             od_shape_format(claimed).text, (int)i, od_shape_format(outputs[i]).text);
  }
  od_prepared_release(inferred);
}

static void hide_one_input(const rig *setup, const step *call, const od_tensor *const *tensors,
                           int hidden, const od_shape *outputs) {
  od_tensor_spec specs[MAX_TENSORS];
  specify_inputs(call, tensors, KNOWS_VALUE, specs);
  specs[hidden] = specify(tensors[hidden], KNOWS_DTYPE);
  check_specs(setup, call, specs, outputs);
  for (int64_t axis = 0; axis < tensors[hidden]->rank; axis++) {
    od_dims shape;
    must(od_dims_from_shape(od_tensor_shape(tensors[hidden]), &shape));
    shape.dims[axis] = OD_UNKNOWN_DIM;
    specs[hidden].shape = od_dims_shape(&shape);
    check_specs(setup, call, specs, outputs);
  }
}

void check_partial_shapes(const rig *setup, const step *call, const od_tensor *const *tensors,
                          const od_shape *outputs) {
  od_tensor_spec specs[MAX_TENSORS];
  for (knowledge known = KNOWS_SHAPE; known <= KNOWS_DTYPE; known++) {
    specify_inputs(call, tensors, known, specs);
    check_specs(setup, call, specs, outputs);
  }
  for (int i = 0; i < call->input_count && i < INPUTS_HIDDEN_IN_TURN; i++) {
    if (tensors[i]) hide_one_input(setup, call, tensors, i, outputs);
  }
}

void first_inputs(const test_case *c, const od_tensor **out_tensors) {
  const step *first = c->steps[0];
  for (int i = 0; i < first->input_count; i++) out_tensors[i] = first->inputs[i].tensor;
}

int copy_mutable_inputs(const step *call, const od_tensor **inputs, od_tensor **out_copies) {
  int count = 0;
  for (int i = 0; i < call->input_count; i++) {
    if (!step_input_has(call, i, OD_ARG_MUTABLE)) continue;
    inputs[i] = out_copies[count++] = inputs[i] ? tensor_copy_to_host(inputs[i]) : NULL;
  }
  return count;
}

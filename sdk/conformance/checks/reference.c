#include "sdk/conformance/checks/reference.h"

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/generators/generators.h"

bool case_is_pure(const test_case *c) {
  return c->step_count == 1 && !(c->rig->schema->flags & OD_OP_STATEFUL);
}

bool case_is_deterministic(const test_case *c) {
  if (!(c->rig->schema->flags & OD_OP_STATEFUL)) return true;
  for (int number = 0; number < c->step_count; number++) {
    for (int i = 0; i < MAX_TENSORS; i++) {
      if (c->steps[number]->expected[i]) return true;
    }
  }
  return false;
}

static bool allows(const od_attr_schema *attr, od_dtype dtype) {
  for (int64_t i = 0; attr->allowed && i < attr->allowed->count; i++) {
    if (attr->allowed->value.types[i] == dtype) return true;
  }
  return !attr->allowed;
}

// Sets each floating type attribute that is narrower than `wide`, and can be that, to it.
static bool widen_attrs(step *call, od_dtype wide) {
  bool has_changed = false;
  for (int64_t i = 0; i < call->schema->attr_count; i++) {
    const od_attr_schema *schema = call->schema->attrs[i];
    if (schema->kind != OD_ATTR_TYPE || !allows(schema, wide)) continue;
    od_dtype *dtype = &((od_attr *)step_attr(call, schema->name))->value.type;
    if (od_dtype_is_floating(*dtype) && od_dtype_bits(*dtype) < od_dtype_bits(wide)) {
      *dtype = wide;
      has_changed = true;
    }
  }
  return has_changed;
}

static od_tensor *converted(const od_tensor *source, od_dtype dtype) {
  if (!od_dtype_is_floating(source->dtype) || !od_dtype_is_floating(dtype)) {
    return tensor_copy_to_host(source);
  }
  od_tensor *tensor;
  must(od_tensor_allocate(NULL, dtype, od_tensor_shape(source), &tensor));
  for (int64_t i = 0; i < source->count; i++) {
    od_tensor_set_real(tensor, i, od_tensor_real(source, i));
  }
  return tensor;
}

// Whether the portable kernel that was chosen is the very entry under test.
static bool is_the_subject(const rig *setup, const od_prepared *prepared) {
  return strcmp(od_prepared_kernel(prepared)->plugin, setup->plugin.plugin.name) == 0 &&
         !*setup->entry->cpu_features && (!setup->stream || current_job->kind == JOB_SIMULATED);
}

// False if there is no such kernel.
static bool run_kernel(const test_case *c, const step *call, bool is_standard, outcome *out,
                       bool *out_is_subject) {
  const rig *setup = c->rig;
  od_tensor *inputs[MAX_TENSORS] = {0}, *outputs[MAX_TENSORS] = {0};
  od_tensor_spec specs[MAX_TENSORS];
  for (int i = 0; i < call->input_count; i++) {
    od_dtype dtype = OD_DTYPE_UNKNOWN;
    step_argument(call, false, i, &dtype);
    if (!call->inputs[i].is_absent) inputs[i] = converted(call->inputs[i].tensor, dtype);
    specs[i] = od_spec_like(inputs[i]);
  }
  od_prepared *prepared;
  od_status status = prepare_step(is_standard ? setup->standard : setup->context, call,
                                  is_standard ? NULL : OD_LABEL_REFERENCE, NULL, specs, &prepared);
  *out_is_subject = is_standard ? prepared && is_the_subject(setup, prepared)
                                : strcmp(setup->entry->label, OD_LABEL_REFERENCE) == 0;
  if (!status) status = od_prepared_run(prepared, (const od_tensor *const *)inputs, outputs);
  int64_t result_count = status ? MAX_TENSORS : od_prepared_output_count(prepared);
  for (int i = 0; i < call->input_count && result_count < MAX_TENSORS; i++) {
    if (!step_input_has(call, i, OD_ARG_MUTABLE)) continue;
    outputs[result_count++] = inputs[i] ? od_tensor_retain(inputs[i]) : NULL;
  }
  for (int i = 0; i < MAX_TENSORS; i++) {
    if (outputs[i] && !dtype_is_object(outputs[i]->dtype)) {
      out->outputs[0][i] = tensor_copy_to_host(outputs[i]);
    }
    od_tensor_release(outputs[i]);
    od_tensor_release(inputs[i]);
  }
  od_prepared_release(prepared);
  const od_code code = od_status_code(status);
  const bool exists = code != OD_NOT_FOUND && code != OD_UNIMPLEMENTED;
  out->step_count = !status;
  out->error = exists && status ? od_errorf(code, "%s", status->message) : OD_OK;
  od_status_free(status);
  return exists;
}

reference_kind run_reference(const test_case *c, outcome *out) {
  static const od_dtype widths[] = {OD_FLOAT64, OD_FLOAT32, OD_DTYPE_UNKNOWN};
  *out = (outcome){0};
  if (!case_is_pure(c)) return REFERENCE_NONE;
  const od_schema *standard = NULL;
  if (standard_generator(c->rig->op)) {
    od_status_free(od_context_find_op(c->rig->standard, c->rig->op, &standard));
  }
  proxy = (proxy_behaviour){0};
  for (const od_dtype *wide = widths; wide < widths + sizeof widths / sizeof *widths; wide++) {
    step call = *c->steps[0];
    if (standard) call.schema = standard;
    bool is_subject;
    if (*wide && (c->keeps_dtypes || !widen_attrs(&call, *wide))) continue;
    if (!run_kernel(c, &call, standard, out, &is_subject)) continue;
    // The CPU's portable kernels have code for each dtype. Others may well have one for all.
    const bool is_other_code =
        standard && *wide && strcmp(c->rig->entry->device, OD_DEVICE_CPU) == 0;
    if (is_subject && !is_other_code) return REFERENCE_ITSELF;
    if (standard && *wide == OD_FLOAT64) return REFERENCE_WIDER;
    return standard ? REFERENCE_PORTABLE : REFERENCE_AUTHOR;
  }
  return REFERENCE_NONE;
}

#include "sdk/frameworks/onnxruntime/overloads.h"

#include "sdk/frameworks/common/arguments.h"
#include "sdk/frameworks/common/call.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

// Type attributes beyond these limits are left for the shape function.
enum { MOST_OVERLOADS = 256, MOST_CHOICES = 16 };

enum { ANY_DTYPE = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED };

struct overloads {
  int64_t count;
  custom_op items[];  // The codes of their parameters follow them.
};

// A type attribute, and the dtypes that both it and ONNX Runtime allow.
typedef struct choice {
  const char *attr;
  int32_t codes[OD_DTYPE_END];
  int64_t count;
} choice;

typedef struct overload_plan {
  const od_schema *schema;
  int64_t leading_count;  // The inputs whose positions are fixed.
  bool has_more_inputs;
  choice choices[MOST_CHOICES];
  int64_t choice_count;
  int64_t overload_count;
} overload_plan;

// The results are the mut inputs, and then the outputs. Null past the last.
static const od_arg_schema *result_at(const od_schema *schema, int64_t index) {
  for (int64_t i = 0; i < schema->input_count; i++) {
    if (schema->inputs[i]->flags & OD_ARG_MUTABLE && index-- == 0) return schema->inputs[i];
  }
  return index < schema->output_count ? schema->outputs[index] : NULL;
}

static bool has_type_attr(const od_arg_schema *arg, const char *attr) {
  return arg->type_attr && strcmp(arg->type_attr, attr) == 0;
}

static bool needs_choice(const overload_plan *plan, const char *attr) {
  for (int64_t i = 0; i < plan->choice_count; i++) {
    if (strcmp(plan->choices[i].attr, attr) == 0) return false;
  }
  for (int64_t i = 0; result_at(plan->schema, i); i++) {
    if (has_type_attr(result_at(plan->schema, i), attr)) return true;
  }
  return false;
}

static choice choice_for(const od_schema *schema, const char *attr) {
  const od_attr *allowed = NULL;
  for (int64_t i = 0; i < schema->attr_count; i++) {
    if (strcmp(schema->attrs[i]->name, attr) == 0) allowed = schema->attrs[i]->allowed;
  }
  choice found = {.attr = attr};
  for (const dtype_code *each = ort_dtypes; each->dtype; each++) {
    bool is_allowed = !allowed;
    for (int64_t i = 0; allowed && i < allowed->count; i++)
      is_allowed |= allowed->value.types[i] == each->dtype;
    if (is_allowed) found.codes[found.count++] = each->code;
  }
  return found;
}

static void make_plan(const od_schema *schema, overload_plan *plan) {
  *plan = (overload_plan){.schema = schema, .overload_count = result_at(schema, 0) != NULL};
  for (int64_t i = 0; !plan->has_more_inputs && i < schema->input_count; i++) {
    const od_attr_schema *length = length_attr_of(schema, schema->inputs[i]);
    plan->has_more_inputs = length;
    plan->leading_count +=
        !length || (schema->inputs[i]->count_attr && length->minimum && *length->minimum > 0);
  }
  for (int64_t i = 0; i < plan->leading_count && plan->choice_count < MOST_CHOICES; i++) {
    const char *attr = schema->inputs[i]->type_attr;
    if (!attr || !needs_choice(plan, attr)) continue;
    const choice next = choice_for(schema, attr);
    if (plan->overload_count * next.count > MOST_OVERLOADS) return;
    plan->overload_count *= next.count;
    plan->choices[plan->choice_count++] = next;
  }
}

// The number of an overload has a digit for each choice.
static int32_t chosen_code(const overload_plan *plan, int64_t overload, const od_arg_schema *arg) {
  for (const choice *each = plan->choices; each < plan->choices + plan->choice_count; each++) {
    if (has_type_attr(arg, each->attr)) return each->codes[overload % each->count];
    overload /= each->count;
  }
  return ANY_DTYPE;
}

static void describe_inputs(const overload_plan *plan, int64_t overload, parameters *out) {
  for (int64_t i = 0; i < plan->leading_count; i++)
    out->codes[out->count++] = chosen_code(plan, overload, plan->schema->inputs[i]);
  out->ends_in_list = plan->has_more_inputs;
  if (out->ends_in_list) out->codes[out->count++] = ANY_DTYPE;
}

// From the first list or undecided dtype on, the results are one variadic parameter.
static void describe_outputs(const overload_plan *plan, int64_t overload, parameters *out) {
  const od_arg_schema *arg;
  while (!out->ends_in_list && (arg = result_at(plan->schema, (int64_t)out->count))) {
    const int32_t code = arg->dtype ? dtype_named(ort_dtypes, od_dtype_name(arg->dtype))->code
                                    : chosen_code(plan, overload, arg);
    out->ends_in_list = code == ANY_DTYPE || length_attr_of(plan->schema, arg);
    const bool holds_others = out->ends_in_list && result_at(plan->schema, (int64_t)out->count + 1);
    out->codes[out->count++] = holds_others ? ANY_DTYPE : code;
  }
}

od_status overloads_create(od_bridge_op *op, overloads **out_overloads) {
  overload_plan plan;
  make_plan(op->schema, &plan);
  const size_t count = (size_t)plan.overload_count;
  const size_t side = (size_t)(op->schema->input_count + op->schema->output_count + 1);
  overloads *self = *out_overloads =
      malloc(sizeof *self + count * (sizeof(custom_op) + 2 * side * sizeof(int32_t)));
  if (!self) return od_out_of_memory();
  self->count = plan.overload_count;
  int32_t *codes = (int32_t *)(self->items + count);
  for (int64_t i = 0; i < self->count; i++, codes += 2 * side) {
    self->items[i] =
        (custom_op){custom_op_callbacks, op, {.codes = codes}, {.codes = codes + side}};
    describe_inputs(&plan, i, &self->items[i].inputs);
    describe_outputs(&plan, i, &self->items[i].outputs);
  }
  return OD_OK;
}

od_status overloads_add(const overloads *self, OrtCustomOpDomain *domain) {
  for (int64_t i = 0; i < self->count; i++)
    OD_TRY(ort_check(ort->CustomOpDomain_Add(domain, &self->items[i].callbacks)));
  return OD_OK;
}

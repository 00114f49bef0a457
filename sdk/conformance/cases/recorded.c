// Cases from the calls of a record, which has shapes and attributes but no elements.
#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/cases/sources.h"
#include "sdk/lock/binding.h"

static void free_list(void *list) { od_list_free(list); }

static void give_attr(test_case *self, const char *name, const char *text) {
  od_list *parsed;
  must(od_status_prefix(od_schema_parse_attr(self->rig->schema, name, text, &parsed),
                        "a recorded call"));
  case_own(self, free_list, parsed);
  const od_attr *attr = parsed->items[0];
  if (attr->kind == OD_ATTR_TYPE) {
    self->is_discarded |= attr->value.type != od_case_type(&self->visible, name);
  } else {
    od_case_attr(&self->visible, *attr);
  }
}

// A call that someone has typed may leave out the length of a list, as it may its dtypes.
static void give_list_lengths(test_case *self, const recorded_call *call) {
  const od_schema *schema = self->rig->schema;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const char *name = schema->inputs[i]->count_attr;
    if (name)
      od_case_attr(&self->visible, od_attr_int(name, call->input_count - schema->input_count + 1));
  }
}

// Wide integers tend to be indices, and zero is the only one that is nearly always valid.
static void give_input(test_case *self, const recorded_input *input) {
  od_case *c = &self->visible;
  const bool is_index = input->dtype == OD_INT32 || input->dtype == OD_INT64;
  const double bound =
      is_index ? (double)od_case_int(c, 0, 3) : (dtype_is_integer(input->dtype) ? 127 : 2);
  od_tensor *tensor = od_case_input_within(c, input->shape, is_index ? 0 : -bound, bound);
  if (input->values && !self->is_discarded) recorded_values_copy(input, tensor);
}

void recorded_case(test_case *self, const recorded_call *call) {
  const step *made = case_current_step(self);
  self->most_elements = MAX_GIVEN_ELEMENTS;
  self->is_discarded = strcmp(call->op, self->visible.op) != 0 || call->input_count > MAX_TENSORS;
  if (!self->is_discarded) give_list_lengths(self, call);
  for (int64_t i = 0; i < call->attr_count && !self->is_discarded; i++)
    give_attr(self, call->attr_names[i], call->attr_values[i]);
  for (int64_t i = 0; i < call->input_count && !self->is_discarded; i++) {
    const recorded_input *input = &call->inputs[i];
    od_dtype dtype;
    self->is_discarded = !step_argument(made, false, i, &dtype) ||
                         (input->dtype != dtype && input->dtype != OD_DTYPE_ABSENT) ||
                         od_shape_product(input->shape, 0, input->shape.rank) > MAX_GIVEN_ELEMENTS;
    if (self->is_discarded) return;
    if (input->dtype == OD_DTYPE_ABSENT) {
      od_case_input_tensor(&self->visible, NULL);
    } else {
      give_input(self, input);
    }
  }
}

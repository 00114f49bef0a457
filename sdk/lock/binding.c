#include "sdk/lock/binding.h"

#include "opdock/sdk/elements.h"
#include "opdock/tensor.h"

static void free_list(void *list) { od_list_free(list); }

void recorded_values_copy(const recorded_input *input, od_tensor *tensor) {
  for (int64_t i = 0; i < tensor->count; i++) {
    if (od_dtype_is_floating(tensor->dtype)) {
      od_tensor_set_real(tensor, i, strtod(input->values[i], NULL));
    } else {
      od_tensor_set_int(tensor, i, strtoll(input->values[i], NULL, 10));
    }
  }
}

od_status recorded_call_bind(arena *memory, od_context *context, const recorded_call *call,
                             od_op_call *out_call, od_tensor_spec **out_specs) {
  const od_schema *schema;
  OD_TRY(od_context_find_op(context, call->op, &schema));
  od_attr *attrs = ARENA_NEW(memory, od_attr, call->attr_count);
  od_tensor_spec *specs = *out_specs = ARENA_NEW(memory, od_tensor_spec, call->input_count);
  if (!attrs || !specs) return od_out_of_memory();
  for (int64_t i = 0; i < call->attr_count; i++) {
    od_list *parsed;
    OD_TRY(od_schema_parse_attr(schema, call->attr_names[i], call->attr_values[i], &parsed));
    OD_TRY(arena_own(memory, free_list, parsed));
    attrs[i] = *(const od_attr *)parsed->items[0];
  }
  for (int64_t i = 0; i < call->input_count; i++) {
    const recorded_input *input = &call->inputs[i];
    od_tensor *value = NULL;
    if (input->values) {
      OD_TRY(od_tensor_allocate(NULL, input->dtype, input->shape, &value));
      OD_TRY(arena_own_tensor(memory, value));
      recorded_values_copy(input, value);
    }
    specs[i] = (od_tensor_spec){input->dtype, input->shape, value};
  }
  *out_call = (od_op_call){.struct_size = sizeof *out_call,
                           .op = schema->name,
                           .attrs = attrs,
                           .attr_count = call->attr_count};
  return OD_OK;
}

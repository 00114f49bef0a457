#include "core/graph/fold.h"

#include "core/dispatch/call.h"
#include "core/dispatch/select.h"
#include "core/tensor/page_out.h"
#include "core/tensor/store.h"

// A folded tensor is kept for the session's whole life, so ops such as Fill and Tile are folded
// only if the result is not much larger than the inputs.
enum { FREE_GROWTH_BYTES = 1 << 20, LARGEST_GROWTH_FACTOR = 8 };

// What a resource holds can change, unless it belongs to a frozen store.
static bool is_changeable(const od_tensor *value) {
  return value && value->dtype == OD_RESOURCE && !(value->flags & OD_TENSOR_READ_ONLY);
}

bool fold_is_possible(const op *definition, const od_tensor_spec *inputs, int64_t input_count,
                      od_store *store) {
  const uint32_t flags = definition->schema.flags;
  for (int64_t i = 0; i < input_count; i++) {
    const bool shape_is_enough = flags & OD_OP_READS_SHAPES_ONLY && od_dtype_size(inputs[i].dtype);
    if (!inputs[i].value && !(shape_is_enough && od_shape_is_known(inputs[i].shape))) return false;
    if (is_changeable(inputs[i].value)) return false;
  }
  return definition->role == ROLE_COMPUTE && !(definition->input_flags & OD_ARG_MUTABLE) &&
         (!(flags & OD_OP_STATEFUL) || (flags & OD_OP_READS_STORE_ONLY && store_is_frozen(store)));
}

static bool is_shape_arithmetic(const bound_node *bound) {
  for (int64_t i = 0; i < bound->output_count; i++) {
    const od_dtype dtype = bound->output_dtypes[i];
    if ((dtype != OD_INT32 && dtype != OD_INT64 && dtype != OD_BOOL) ||
        shape_element_count(dtype, bound->output_shapes[i]) > SHAPE_SIZED_COUNT) {
      return false;
    }
  }
  return true;
}

static bool stays_small(const bound_node *bound) {
  // The store holds the result already.
  if (bound->op->schema.flags & OD_OP_READS_STORE_ONLY) return true;
  double room = FREE_GROWTH_BYTES;
  for (int64_t i = 0; i < bound->input_count; i++) {
    const od_tensor *value = bound->inputs[i].value;
    if (value) room += LARGEST_GROWTH_FACTOR * (double)od_tensor_bytes(value);
  }
  for (int64_t i = 0; i < bound->output_count; i++) {
    const int64_t count = shape_element_count(bound->output_dtypes[i], bound->output_shapes[i]);
    if (count < 0) return false;
    room -= (double)od_dtype_bytes(bound->output_dtypes[i], count);
  }
  return room >= 0;
}

// A tensor that stands in for an input of which only the shape is read. All its strides are zero,
// so it needs one element.
static od_status stand_in(arena *memory, const od_tensor_spec *spec, const od_tensor **out_tensor) {
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = spec->dtype,
                                .shape = spec->shape,
                                .strides = ARENA_NEW(memory, int64_t, spec->shape.rank),
                                .data = arena_array(memory, 1, od_dtype_size(spec->dtype))};
  if (!borrowed.strides || !borrowed.data) return od_out_of_memory();
  od_tensor *tensor;
  OD_TRY(od_tensor_borrow(&borrowed, &tensor));
  *out_tensor = tensor;
  return tensor_release_with(memory, tensor);
}

static od_status evaluate(dispatcher *source, arena *temporary, const bound_node *bound,
                          bool views_only, od_tensor **results) {
  kernel *chosen;
  OD_TRY(select_kernel(source, temporary, &(kernel_request){.node = bound}, &chosen));
  if (views_only && !chosen->is_for_any_device) return OD_OK;
  const od_tensor **inputs = ARENA_NEW(temporary, const od_tensor *, bound->input_count);
  if (!inputs) return od_out_of_memory();
  for (int64_t i = 0; i < bound->input_count; i++) {
    inputs[i] = bound->inputs[i].value;
    if (!inputs[i]) OD_TRY(stand_in(temporary, &bound->inputs[i], &inputs[i]));
  }
  return call_in_general(chosen, inputs, results, &(call_options){0});
}

static od_status keep_constant(arena *memory, const od_tensor *result, od_tensor_spec *out_spec) {
  od_tensor *constant;
  OD_TRY(tensor_as_constant(result, &constant));
  *out_spec = (od_tensor_spec){constant->dtype, od_tensor_shape(constant), constant};
  return tensor_release_with(memory, constant);
}

// Runs will read the result instead of an input that it is a rearrangement of.
static void page_out_inputs(const bound_node *bound, const od_tensor *result) {
  for (int64_t i = 0; i < bound->input_count; i++) {
    const od_tensor *input = bound->inputs[i].value;
    if (input && input->count == result->count && tensor_root(input) != tensor_root(result)) {
      tensor_page_out(input);
    }
  }
}

static od_status fold(dispatcher *source, arena *memory, const bound_node *bound, bool views_only,
                      od_tensor_spec *specs) {
  arena temporary = {0};
  od_tensor **results = ARENA_NEW(&temporary, od_tensor *, bound->output_count);
  if (!results) return od_out_of_memory();
  od_status_free(evaluate(source, &temporary, bound, views_only, results));
  bool is_constant = true;
  for (int64_t i = 0; i < bound->output_count; i++) is_constant &= !is_changeable(results[i]);
  if (results[0]) page_out_inputs(bound, results[0]);
  od_status status = OD_OK;
  for (int64_t i = 0; i < bound->output_count && results[i]; i++) {
    if (!status && is_constant) status = keep_constant(memory, results[i], &specs[i]);
    od_tensor_release(results[i]);
  }
  arena_free(&temporary);
  return status;
}

od_status fold_outputs(dispatcher *source, arena *memory, const bound_node *bound,
                       fold_extent extent, od_tensor_spec **out_specs) {
  od_tensor_spec *specs = *out_specs = ARENA_NEW(memory, od_tensor_spec, bound->output_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < bound->output_count; i++) {
    specs[i] = (od_tensor_spec){bound->output_dtypes[i], bound->output_shapes[i], NULL};
  }
  if (bound->op->role == ROLE_CONST) {
    return keep_constant(memory, node_attr(bound, "value")->value.tensor, specs);
  }
  if (extent == FOLD_NOTHING || !bound->output_count ||
      !fold_is_possible(bound->op, bound->inputs, bound->input_count, bound->store) ||
      !stays_small(bound)) {
    return OD_OK;
  }
  const bool is_allowed = extent == FOLD_EVERYTHING || is_shape_arithmetic(bound);
  return is_allowed || extent == FOLD_VIEWS ? fold(source, memory, bound, !is_allowed, specs)
                                            : OD_OK;
}

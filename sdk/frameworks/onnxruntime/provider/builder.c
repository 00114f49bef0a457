#include "sdk/frameworks/onnxruntime/provider/builder.h"

#include <inttypes.h>

#include "opdock/inspect.h"
#include "opdock/sdk/elements.h"
#include "opdock/tensor.h"

// Constants are computed at once only if that takes little more memory than they had. A Create_fn
// on trial sees only the small ones, so that it packs no weights.
enum { FREE_GROWTH_BYTES = 1 << 16, SMALL_COUNT = 64 };

builder builder_begin(target *where, bool is_trial) {
  builder b = {.target = where, .is_trial = is_trial, .scope = ""};
  b.failed.shape = od_shape_unknown();
  b.error = od_graph_create(where->context, &b.graph);
  return b;
}

void builder_end(builder *b) {
  od_status_free(b->error);
  od_graph_release(b->graph);
  name_map_clear(&b->kernel_origins);
  arena_free(&b->memory);
}

bool succeeds(builder *b, od_status status) {
  if (b->error) {
    od_status_free(status);
  } else {
    b->error = status;
  }
  return !b->error;
}

od_status take_error(builder *b) {
  od_status error = b->error;
  b->error = OD_OK;
  return error;
}

void *builder_array(builder *b, int64_t count, size_t item_bytes) {
  void *memory = b->error ? NULL : arena_array(&b->memory, count, item_bytes);
  if (!memory) succeeds(b, od_out_of_memory());
  return memory;
}

term *new_term(builder *b, od_dtype dtype, od_shape shape) {
  if (shape.rank > OD_DIMS_MAX_RANK) return decline(b, "a tensor has more than 32 axes");
  term *made = NEW(b, term, 1);
  int64_t *dims = NEW(b, int64_t, shape.rank < 0 ? 0 : shape.rank);
  if (!made || !dims) return &b->failed;
  for (int64_t axis = 0; axis < shape.rank; axis++) dims[axis] = shape.dims[axis];
  *made = (term){.dtype = dtype, .shape = od_shape_of(shape.rank, dims)};
  return made;
}

term *constant(builder *b, od_tensor *value) {
  if (!succeeds(b, arena_own_tensor(&b->memory, value))) return &b->failed;
  term *made = new_term(b, value->dtype, od_tensor_shape(value));
  if (b->error) return made;
  made->value = value;
  made->is_on_host = true;
  return made;
}

term *integers(builder *b, od_dtype dtype, od_shape shape, const int64_t *values) {
  od_tensor *made = NULL;
  if (b->error || !succeeds(b, od_tensor_allocate(NULL, dtype, shape, &made))) return &b->failed;
  for (int64_t i = 0; i < made->count; i++) od_tensor_set_int(made, i, values[i]);
  return constant(b, made);
}

term *number(builder *b, od_dtype dtype, double value) {
  const od_shape scalar = od_shape_of(0, NULL);
  if (!od_dtype_is_floating(dtype)) {
    if (value >= -0x1p63 && value < 0x1p63 && value == (double)(int64_t)value)
      return integers(b, dtype, scalar, &(int64_t){(int64_t)value});
    return decline(b, "it needs the number %g as %s", value, od_dtype_name(dtype));
  }
  od_tensor *made = NULL;
  if (b->error || !succeeds(b, od_tensor_allocate(NULL, dtype, scalar, &made))) return &b->failed;
  od_tensor_set_real(made, 0, value);
  return constant(b, made);
}

static od_operation *add_operation(builder *b, const char *op, attr_list attrs,
                                   const od_output *inputs, int64_t input_count) {
  if (b->error) return NULL;
  const od_operation_def def = {
      .struct_size = sizeof def,
      .name = arena_format(&b->memory, "%s#%" PRId64, b->scope, od_graph_operation_count(b->graph)),
      .op = op,
      .inputs = inputs,
      .input_count = input_count,
      .attrs = attrs.items,
      .attr_count = attrs.count};
  od_operation *added = NULL;
  succeeds(b, def.name ? od_graph_add(b->graph, &def, &added) : od_out_of_memory());
  return added;
}

term *placeholder(builder *b, od_dtype dtype, od_shape shape) {
  term *made = new_term(b, dtype, shape);
  od_operation *added =
      add_operation(b, "Placeholder",
                    ATTRS(od_attr_type("dtype", dtype), od_attr_shape("shape", shape)), NULL, 0);
  if (!added) return &b->failed;
  made->output.operation = added;
  return made;
}

// The constant in memory that outlives ONNX Runtime's.
static const od_tensor *lasting_value(builder *b, const term *x) {
  const od_tensor *value = x->value;
  if (b->is_trial || !(value->flags & OD_TENSOR_READ_ONLY)) return value;
  if (x->shared_copy && *x->shared_copy) return *x->shared_copy;
  od_tensor *copy = NULL;
  arena *owner = x->shared_copy ? &b->target->facts.memory : &b->memory;
  if (!succeeds(b, od_tensor_from_data(value->dtype, x->shape, value->data, &copy)) ||
      !succeeds(b, arena_own_tensor(owner, copy))) {
    return NULL;
  }
  if (x->shared_copy) *x->shared_copy = copy;
  return copy;
}

od_output output_of(builder *b, term *x) {
  if (b->error || x->output.operation) return x->output;
  if (x->value) {
    const attr_list attrs =
        ATTRS(od_attr_tensor("value", lasting_value(b, x)), od_attr_type("dtype", x->dtype));
    x->output.operation = add_operation(b, "Const", attrs, NULL, 0);
  } else {
    term *moved = OP(b, "Transpose", x->source, vector(b, x->shape.rank, x->permutation));
    x->output = output_of(b, moved);
  }
  return x->output;
}

static od_tensor_spec *specs_of(builder *b, term_list inputs, int64_t largest_value) {
  od_tensor_spec *specs = NEW(b, od_tensor_spec, inputs.count);
  for (int64_t i = 0; specs && i < inputs.count; i++) {
    const term *x = inputs.items[i];
    const bool shows_value = x && x->value && x->value->count <= largest_value;
    specs[i] = x ? (od_tensor_spec){x->dtype, x->shape, shows_value ? x->value : NULL}
                 : od_spec_like(NULL);
  }
  return specs;
}

typedef struct growth {
  double bytes;
  int64_t output_count;
  bool is_unknown;
} growth;

static od_status add_growth(void *user_data, int64_t index, od_tensor_spec output) {
  growth *total = user_data;
  int64_t count;
  OD_TRY(od_shape_count(output.shape, &count));
  total->is_unknown |= count < 0;
  total->bytes += (double)count * (double)od_dtype_bits(output.dtype) / 8;
  total->output_count = index + 1;
  return OD_OK;
}

// Null if the operation must be left to the session.
static term *fold(builder *b, const od_op_call *call, term_list inputs) {
  growth total = {0};
  for (int64_t i = 0; i < inputs.count; i++) {
    if (inputs.items[i] && !inputs.items[i]->value) return NULL;
    if (inputs.items[i]) total.bytes -= (double)od_tensor_bytes(inputs.items[i]->value);
  }
  // No translation depends on the elements of rearranged weights, so a trial does without them.
  if (b->is_trial && -total.bytes > FREE_GROWTH_BYTES && strcmp(call->op, "Transpose") == 0)
    return NULL;
  od_context *context = b->target->context;
  const od_tensor_spec *specs = specs_of(b, inputs, INT64_MAX);
  if (!specs || !succeeds(b, od_infer(context, call, specs, inputs.count, add_growth, &total)))
    return &b->failed;
  if (total.is_unknown || total.bytes > FREE_GROWTH_BYTES || !total.output_count) return NULL;
  const od_tensor **values = NEW(b, const od_tensor *, inputs.count);
  od_tensor **results = NEW(b, od_tensor *, total.output_count);
  if (!values || !results) return &b->failed;
  for (int64_t i = 0; i < inputs.count; i++) values[i] = specs[i].value;
  od_status status = od_run(context, call, values, inputs.count, results, &total.output_count);
  if (od_status_code(status) == OD_NOT_FOUND) return od_status_free(status), NULL;
  if (!succeeds(b, status)) return &b->failed;
  term *first = NULL;
  for (int64_t i = total.output_count - 1; i >= 0; i--) {
    term *made = constant(b, results[i]);
    if (!b->error) made->next_output = first;
    first = made;
  }
  return first;
}

typedef struct kernel_origin {
  const char *op_and_plugin;
  bool is_known;
  bool is_third_party;
} kernel_origin;

static od_status note_origin(builder *b, const char *op, const char *plugin) {
  const char *key = arena_format(&b->memory, "%s %s", op, plugin);
  kernel_origin *origin = key ? name_map_at(&b->kernel_origins, key, sizeof *origin) : NULL;
  if (!origin) return od_out_of_memory();
  od_list *entries = NULL;
  if (!origin->is_known) OD_TRY(od_context_list_kernels(b->target->context, op, &entries));
  for (int64_t i = 0; entries && i < entries->count; i++) {
    const od_kernel_info *entry = entries->items[i];
    origin->is_third_party |=
        strcmp(entry->plugin, plugin) == 0 && entry->priority >= OD_PRIORITY_DEFAULT;
  }
  od_list_free(entries);
  origin->is_known = true;
  b->has_requested_kernel |=
      origin->is_third_party || strcmp(plugin, b->target->preferred_plugin) == 0;
  return OD_OK;
}

static void require_kernel(builder *b, od_op_call call, term_list inputs, bool is_on_host) {
  call.stream = b->target->stream;
  call.flags = is_on_host ? 0 : OD_NO_FALLBACK;
  const od_tensor_spec *specs = specs_of(b, inputs, SMALL_COUNT);
  od_prepared *trial = NULL;
  if (specs && succeeds(b, od_prepare(b->target->context, &call, specs, inputs.count, &trial))) {
    b->has_requested_kernel |= od_prepared_kernel(trial)->is_pinned != 0;
    succeeds(b, note_origin(b, call.op, od_prepared_kernel(trial)->plugin));
  }
  od_prepared_release(trial);
}

static term *terms_of(builder *b, od_operation *operation, bool is_on_host) {
  int64_t count = 0;
  if (!operation || !succeeds(b, od_graph_output_count(b->graph, operation, &count)))
    return &b->failed;
  if (!count) return decline(b, "%s has no output", od_operation_op(operation));
  term *first = NULL;
  for (od_output output = {operation, count - 1}; output.index >= 0; output.index--) {
    od_tensor_spec spec;
    if (!succeeds(b, od_graph_infer(b->graph, output, &spec))) return &b->failed;
    term *made = spec.value ? constant(b, od_tensor_retain(spec.value))
                            : new_term(b, spec.dtype, spec.shape);
    if (b->error) return made;
    if (!made->value) made->output = output;
    made->is_on_host |= is_on_host;
    made->next_output = first;
    first = made;
  }
  return first;
}

term *emit(builder *b, const char *op, attr_list attrs, term_list inputs) {
  const od_schema *schema = NULL;
  if (b->error || !succeeds(b, od_context_find_op(b->target->context, op, &schema)))
    return &b->failed;
  const od_op_call call = {
      .struct_size = sizeof call, .op = op, .attrs = attrs.items, .attr_count = attrs.count};
  const bool is_stateful = schema->flags & OD_OP_STATEFUL;
  term *folded = is_stateful ? NULL : fold(b, &call, inputs);
  if (folded) return folded;
  b->has_state |= is_stateful;
  od_output *sources = NEW(b, od_output, inputs.count);
  bool is_on_host = !is_stateful;
  for (int64_t i = 0; sources && i < inputs.count; i++) {
    if (!inputs.items[i]) continue;
    sources[i] = output_of(b, inputs.items[i]);
    is_on_host &= inputs.items[i]->is_on_host;
  }
  is_on_host |= (schema->flags & OD_OP_READS_SHAPES_ONLY) != 0;
  if (b->is_trial) require_kernel(b, call, inputs, is_on_host);
  return terms_of(b, add_operation(b, op, attrs, sources, inputs.count), is_on_host);
}

term *nth_output(builder *b, term *first, int64_t index) {
  while (first && index-- > 0) first = first->next_output;
  return first ? first : decline(b, "the node has more outputs than its op");
}

bool has_kernel(builder *b, const char *op, od_dtype dtype) {
  const od_attr type = od_attr_type("T", dtype);
  const od_op_call call = {sizeof call, OD_NO_FALLBACK, op, &type, 1, b->target->stream};
  od_list *entries = NULL;
  bool is_chosen = false;
  if (!b->error) succeeds(b, od_context_explain(b->target->context, &call, &entries));
  for (int64_t i = 0; entries && i < entries->count; i++)
    is_chosen |= !((const od_kernel_info *)entries->items[i])->rejection;
  od_list_free(entries);
  return is_chosen;
}

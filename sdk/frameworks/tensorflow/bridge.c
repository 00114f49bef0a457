// Ops and CPU kernels for TensorFlow.
#include "sdk/frameworks/common/arguments.h"
#include "sdk/frameworks/common/attrs.h"
#include "sdk/frameworks/common/closure.h"
#include "sdk/frameworks/common/kernels.h"
#include "sdk/frameworks/common/symbols.h"
#include "sdk/frameworks/tensorflow/tensorflow_api.h"

static struct { TENSORFLOW_FUNCTIONS(SYMBOL_MEMBER) } api;

typedef struct queued_op {
  struct queued_op *next;
  TF_OpDefinitionBuilder *definition;
  TF_KernelBuilder *kernel;
  char name[];
} queued_op;

static queued_op *queue;

// TensorFlow's kernel for one node.
typedef struct node {
  od_bridge_op *op;
  kernel_cache *kernels;
  od_attr *attrs;
  bool *is_absent;  // For each of the schema's inputs.
  int64_t absent_count;
  arena memory;
} node;

// TensorFlow's handles for a call, or for the construction of a kernel.
typedef struct request {
  void *context;  // A TF_OpKernelContext, or a TF_OpKernelConstruction.
  TF_Status *status;
} request;

static od_status outcome(request from) {
  const od_code code = (od_code)api.TF_GetCode(from.status);
  return code ? od_errorf(code, "%s", api.TF_Message(from.status)) : OD_OK;
}

// Consumes `status`. If it is an error, copies it into the request's status and returns true.
static bool store_error(request to, od_status status) {
  if (!status) return false;
  api.TF_SetStatus(to.status, (TF_Code)status->code, status->message);
  od_status_free(status);
  return true;
}

static od_status read_strings(request from, const od_attr_schema *schema, size_t bytes,
                              arena *memory, attr_items items) {
  char *storage = ARENA_NEW(memory, char, bytes);
  char **starts = ARENA_NEW(memory, char *, items.count);
  size_t *sizes = ARENA_NEW(memory, size_t, items.count);
  if (!storage || !starts || !sizes) return od_out_of_memory();
  if (schema->kind == OD_ATTR_STRING) {
    api.TF_OpKernelConstruction_GetAttrString(from.context, schema->name, storage, bytes,
                                              from.status);
    items.strings[0] = (od_string){storage, bytes};
    return outcome(from);
  }
  api.TF_OpKernelConstruction_GetAttrStringList(from.context, schema->name, starts, sizes,
                                                (int)items.count, storage, bytes, from.status);
  OD_TRY(outcome(from));
  for (int64_t i = 0; i < items.count; i++) items.strings[i] = (od_string){starts[i], sizes[i]};
  return OD_OK;
}

// The body of a function that reads an attribute's items as `type`, and widens each.
#define READ_NUMBERS(suffix, type, member, widen)                                           \
  do {                                                                                      \
    type *narrow = ARENA_NEW(memory, type, items.count);                                    \
    if (!narrow) return od_out_of_memory();                                                 \
    if (attr_is_sequence(schema->kind)) {                                                   \
      api.TF_OpKernelConstruction_GetAttr##suffix##List(from.context, schema->name, narrow, \
                                                        (int)items.count, from.status);     \
    } else {                                                                                \
      api.TF_OpKernelConstruction_GetAttr##suffix(from.context, schema->name, narrow,       \
                                                  from.status);                             \
    }                                                                                       \
    OD_TRY(outcome(from));                                                                  \
    for (int64_t i = 0; i < items.count; i++) items.member[i] = widen(narrow[i]);           \
    return OD_OK;                                                                           \
  } while (0)

static od_status read_numbers(request from, const od_attr_schema *schema, arena *memory,
                              attr_items items) {
  const od_attr_kind kind = attr_item_kind(schema->kind);
  if (kind == OD_ATTR_FLOAT) READ_NUMBERS(Float, float, reals, attr_widen);
  if (kind == OD_ATTR_BOOL) READ_NUMBERS(Bool, unsigned char, integers, (int64_t));
  if (kind == OD_ATTR_TYPE) READ_NUMBERS(Type, TF_DataType, integers, (int64_t));
  READ_NUMBERS(Int64, int64_t, integers, (int64_t));
}

static od_status read_attr(request from, const od_attr_schema *schema, arena *memory,
                           od_attr *out_attr) {
  int32_t count = 0, bytes = 0;
  api.TF_OpKernelConstruction_GetAttrSize(from.context, schema->name, &count, &bytes, from.status);
  OD_TRY(outcome(from));
  attr_items items;
  OD_TRY(
      attr_items_reserve(memory, schema->kind, attr_is_sequence(schema->kind) ? count : 1, &items));
  if (items.count) {
    OD_TRY(attr_item_kind(schema->kind) == OD_ATTR_STRING
               ? read_strings(from, schema, (size_t)bytes, memory, items)
               : read_numbers(from, schema, memory, items));
  }
  return attr_from_items(schema, items, NULL, out_attr);
}

static od_status find_absent_inputs(node *self, request from) {
  const od_schema *schema = self->op->schema;
  self->absent_count = 0;
  self->is_absent = ARENA_NEW(&self->memory, bool, schema->input_count);
  if (!self->is_absent) return od_out_of_memory();
  for (int64_t i = 0; i < schema->input_count; i++) {
    if (!(schema->inputs[i]->flags & OD_ARG_OPTIONAL)) continue;
    const char *name =
        arena_format(&self->memory, PRESENCE_ATTR_PREFIX "%s", schema->inputs[i]->name);
    if (!name) return od_out_of_memory();
    int64_t count = 0;
    api.TF_OpKernelConstruction_GetAttrInt64(from.context, name, &count, from.status);
    OD_TRY(outcome(from));
    if (count > 1)
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' must be at most one tensor",
                       schema->inputs[i]->name);
    self->is_absent[i] = !count;
    self->absent_count += !count;
  }
  return OD_OK;
}

static od_status fill_node(node *self, od_bridge_op *op, request from) {
  self->op = op;
  self->memory = (arena){0};
  OD_TRY(kernel_cache_for_node(op, &self->kernels));
  self->attrs = ARENA_NEW(&self->memory, od_attr, op->schema->attr_count);
  if (!self->attrs) return od_out_of_memory();
  for (int64_t i = 0; i < op->schema->attr_count; i++) {
    OD_TRY(read_attr(from, op->schema->attrs[i], &self->memory, &self->attrs[i]));
  }
  return find_absent_inputs(self, from);
}

// TensorFlow destroys the result even after a failure.
static void create(ffi_cif *signature, void *out_result, void **arguments, void *user_data) {
  (void)signature;
  const request from = {*(void **)arguments[0], api.TF_NewStatus()};
  node *self = *(node **)out_result = malloc(sizeof *self);
  od_status status = self ? fill_node(self, user_data, from) : od_out_of_memory();
  if (store_error(from, bridge_error(user_data, status))) {
    api.TF_OpKernelConstruction_Failure(from.context, from.status);
  }
  api.TF_DeleteStatus(from.status);
}

static void destroy(void *kernel) {
  node *self = kernel;
  if (!self) return;
  kernel_cache_destroy(self->kernels);
  arena_free(&self->memory);
  free(self);
}

static od_status allocate(void *user_data, int64_t index, od_tensor_spec spec, bridge_output *out) {
  const request *to = user_data;
  int64_t bytes = (int64_t)od_dtype_bytes(spec.dtype, 1);
  for (int64_t axis = 0; axis < spec.shape.rank; axis++) {
    // TensorFlow aborts on such a shape.
    if (__builtin_mul_overflow(bytes, spec.shape.dims[axis], &bytes)) {
      return od_errorf(OD_RESOURCE_EXHAUSTED, "the shape %s is too large",
                       od_shape_format(spec.shape).text);
    }
  }
  out->handle =
      api.TF_AllocateOutput(to->context, (int)index, (TF_DataType)spec.dtype, spec.shape.dims,
                            (int)spec.shape.rank, (size_t)bytes, to->status);
  if (!out->handle) return od_errorf(OD_RESOURCE_EXHAUSTED, "%s", api.TF_Message(to->status));
  out->data = api.TF_TensorData(out->handle);
  return OD_OK;
}

static od_status describe_input(const TF_Tensor *tensor, arena *memory, bridge_input *out_input) {
  const int rank = api.TF_NumDims(tensor);
  int64_t *dims = ARENA_NEW(memory, int64_t, rank);
  if (!dims) return od_out_of_memory();
  for (int axis = 0; axis < rank; axis++) dims[axis] = api.TF_Dim(tensor, axis);
  *out_input = (bridge_input){.dtype = (od_dtype)api.TF_TensorType(tensor),
                              .shape = {rank, dims},
                              .data = api.TF_TensorData(tensor)};
  return OD_OK;
}

static bool is_absent_at(const node *self, const bridge_call *call, int64_t index) {
  const od_schema *schema = self->op->schema;
  const od_arg_schema *arg =
      argument_at(&(flat_call){schema, call->attrs, call->attr_count, call->input_count}, index);
  for (int64_t i = 0; i < schema->input_count; i++) {
    if (schema->inputs[i] == arg) return self->is_absent[i];
  }
  return false;
}

// TensorFlow keeps the inputs' memory until the call ends, so each handle can be deleted at once.
static od_status read_inputs(const node *self, request from, bridge_call *call) {
  OD_TRY(bridge_reserve_inputs(call, api.TF_NumInputs(from.context) + self->absent_count));
  for (int i = 0, next = 0; i < call->input_count; i++) {
    if (self->absent_count && is_absent_at(self, call, i)) {
      call->inputs[i] = bridge_absent_input();
      continue;
    }
    TF_Tensor *tensor = NULL;
    api.TF_GetInput(from.context, next++, &tensor, from.status);
    OD_TRY(outcome(from));
    od_status status = describe_input(tensor, call->memory, &call->inputs[i]);
    api.TF_DeleteTensor(tensor);
    OD_TRY(status);
  }
  return OD_OK;
}

static void compute(void *kernel, TF_OpKernelContext *context) {
  const node *self = kernel;
  request from = {context, api.TF_NewStatus()};
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  bridge_call call = {.op = self->op,
                      .memory = &memory,
                      .attrs = self->attrs,
                      .attr_count = self->op->schema->attr_count,
                      .node_kernels = self->kernels,
                      .returns_updates = true,
                      .pads_nibbles = true,
                      .allocate = allocate,
                      .user_data = &from};
  od_status status = bridge_error(self->op, read_inputs(self, from, &call));
  if (!status) status = bridge_run(&call);
  for (int64_t i = 0; i < call.output_count; i++) api.TF_DeleteTensor(call.outputs[i].handle);
  arena_free(&memory);
  if (store_error(from, status)) api.TF_OpKernelContext_Failure(context, from.status);
  api.TF_DeleteStatus(from.status);
}

// TensorFlow lets a shape function in C read only type attributes, so the Python wrapper sets the
// shapes instead.
static TF_OpDefinitionBuilder *build_definition(const od_schema *schema, const char *name,
                                                const char *const *inputs,
                                                const char *const *outputs,
                                                const char *const *attrs) {
  TF_OpDefinitionBuilder *builder = api.TF_NewOpDefinitionBuilder(name);
  while (*inputs) api.TF_OpDefinitionBuilderAddInput(builder, *inputs++);
  while (*outputs) api.TF_OpDefinitionBuilderAddOutput(builder, *outputs++);
  while (*attrs) api.TF_OpDefinitionBuilderAddAttr(builder, *attrs++);
  api.TF_OpDefinitionBuilderSetIsStateful(builder, schema->flags & OD_OP_STATEFUL);
  api.TF_OpDefinitionBuilderSetShapeInferenceFunction(builder,
                                                      api.TF_ShapeInferenceContextSetUnknownShape);
  return builder;
}

od_status od_bridge_tensorflow_queue(od_bridge_op *op, const char *name, const char *const *inputs,
                                     const char *const *outputs, const char *const *attrs) {
  void *create_node;
  OD_TRY(closure_make_unary(create, op, &create_node));
  const size_t name_bytes = strlen(name) + 1;
  queued_op *added = malloc(sizeof *added + name_bytes);
  if (!added) return od_out_of_memory();
  memcpy(added->name, name, name_bytes);
  added->definition = build_definition(op->schema, name, inputs, outputs, attrs);
  added->kernel = api.TF_NewKernelBuilder(name, "CPU", create_node, compute, destroy);
  added->next = queue;
  queue = added;
  return OD_OK;
}

// TensorFlow checks the definitions afterwards, and fails the library's load if one is bad.
void od_bridge_tensorflow_register_queued(void) {
  while (queue) {
    queued_op *next = queue;
    queue = next->next;
    TF_Status *status = api.TF_NewStatus();
    api.TF_RegisterOpDefinition(next->definition, status);
    api.TF_RegisterKernelBuilder(next->name, next->kernel, status);
    api.TF_DeleteStatus(status);
    free(next);
  }
}

od_status od_bridge_tensorflow_open(const char *library) {
  static const symbol symbols[] = {TENSORFLOW_FUNCTIONS(SYMBOL_ENTRY){0}};
  return symbols_find(library, symbols);
}

// XLA FFI handlers, for JAX. A number is an int64 or a float64, a sequence of numbers an array,
// and a list of strings a dictionary whose names sort in the list's order.
#include "sdk/frameworks/common/attrs.h"
#include "sdk/frameworks/common/closure.h"
#include "sdk/frameworks/common/kernels.h"
#include "sdk/frameworks/jax/xla_api.h"

static const dtype_code dtypes[] = {
    {OD_FLOAT32, 11}, {OD_INT32, 4},      {OD_BFLOAT16, 16},   {OD_FLOAT16, 10},
    {OD_FLOAT64, 12}, {OD_INT64, 5},      {OD_BOOL, 1},        {OD_INT8, 2},
    {OD_INT16, 3},    {OD_UINT8, 6},      {OD_UINT16, 7},      {OD_UINT32, 8},
    {OD_UINT64, 9},   {OD_COMPLEX64, 15}, {OD_COMPLEX128, 18}, {0}};

static od_status wrong_type(const od_attr_schema *schema) {
  return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' has the wrong type", schema->name);
}

static od_status read_strings(const od_attr_schema *schema, int32_t type, const void *value,
                              arena *memory, attr_items *items) {
  const xla_attrs alone = {.count = 1, .types = &type, .values = &value};
  const xla_attrs *list = type == XLA_ATTR_DICTIONARY ? value : &alone;
  OD_TRY(attr_items_reserve(memory, schema->kind, list->count, items));
  for (int64_t i = 0; i < list->count; i++) {
    if (list->types[i] != XLA_ATTR_STRING) return wrong_type(schema);
    const xla_string *text = list->values[i];
    items->strings[i] = (od_string){text->data, text->size};
  }
  return OD_OK;
}

static od_status read_numbers(const od_attr_schema *schema, int32_t type, const void *value,
                              arena *memory, attr_items *items) {
  const xla_scalar *scalar = value;
  xla_array array = {0};
  if (type == XLA_ATTR_ARRAY) array = *(const xla_array *)value;
  if (type == XLA_ATTR_SCALAR) array = (xla_array){scalar->dtype, 1, scalar->data};
  if (array.dtype != (attr_item_kind(schema->kind) == OD_ATTR_FLOAT ? XLA_FLOAT64 : XLA_INT64)) {
    return wrong_type(schema);
  }
  OD_TRY(attr_items_reserve(memory, schema->kind, (int64_t)array.count, items));
  if (array.count) memcpy(items->any, array.data, array.count * sizeof(int64_t));
  return OD_OK;
}

static od_status find_attr(const od_schema *schema, const xla_string *name,
                           const od_attr_schema **out_attr) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const char *known = (*out_attr = schema->attrs[i])->name;
    if (strlen(known) == name->size && memcmp(known, name->data, name->size) == 0) return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT, "it has no attribute '%.*s'", (int)name->size, name->data);
}

static od_status read_attrs(const xla_attrs *given, bridge_call *call) {
  od_attr *attrs = ARENA_NEW(call->memory, od_attr, given->count);
  if (!attrs) return od_out_of_memory();
  for (int64_t i = 0; i < given->count; i++) {
    const od_attr_schema *schema = NULL;
    attr_items items = {0};
    OD_TRY(find_attr(call->op->schema, given->names[i], &schema));
    OD_TRY((attr_item_kind(schema->kind) == OD_ATTR_STRING ? read_strings : read_numbers)(
        schema, given->types[i], given->values[i], call->memory, &items));
    OD_TRY(attr_from_items(schema, items, dtypes, &attrs[i]));
  }
  call->attrs = attrs;
  call->attr_count = given->count;
  return OD_OK;
}

static od_status read_arguments(const xla_frame *frame, bridge_call *call) {
  OD_TRY(bridge_reserve_inputs(call, frame->arguments.count));
  for (int64_t i = 0; i < call->input_count; i++) {
    const xla_buffer *buffer = frame->arguments.items[i];
    call->inputs[i] = (bridge_input){.dtype = dtype_of_code(dtypes, buffer->dtype),
                                     .is_on_device = call->binding,
                                     .shape = {buffer->rank, buffer->dims},
                                     .data = buffer->data};
  }
  return read_attrs(&frame->attrs, call);
}

// XLA has allocated the results already, for what was inferred while tracing.
static od_status find_result(void *user_data, int64_t index, od_tensor_spec spec,
                             bridge_output *out) {
  const xla_buffers *results = user_data;
  const xla_buffer *buffer = index < results->count ? results->items[index] : NULL;
  if (!buffer || dtype_of_code(dtypes, buffer->dtype) != spec.dtype ||
      !od_shapes_compatible(spec.shape, od_shape_of(buffer->rank, buffer->dims))) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is %s%s, which is not what XLA expects",
                     od_dtype_name(spec.dtype), od_shape_format(spec.shape).text);
  }
  *out = (bridge_output){buffer->data, (void *)buffer};
  return OD_OK;
}

static void *to_xla_error(const xla_frame *frame, od_status status) {
  if (!status) return NULL;
  xla_error_request request = {{sizeof request, NULL}, status->message, status->code};
  void *error = frame->api->create_error(&request);
  od_status_free(status);
  return error;
}

// `call` has its op and says where it runs.
static od_status run(bridge_call *call, const xla_frame *frame) {
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  call->memory = &memory;
  call->allocate = find_result;
  call->user_data = (void *)&frame->results;
  od_status status = bridge_error(call->op, read_arguments(frame, call));
  if (!status) status = bridge_run(call);
  arena_free(&memory);
  call->memory = NULL;
  if (status || call->output_count == frame->results.count) return status;
  return bridge_error(call->op,
                      od_errorf(OD_INVALID_ARGUMENT, "XLA expects more outputs than it has"));
}

typedef struct handler {
  od_bridge_op *op;
  int flags;
  struct handler *next;
} handler;

// They last as long as the process. The list shows that to a leak checker.
static handler *handlers;

// XLA gives the type of a node's kernel cache its number, on each platform.
static int64_t state_types[2];

static int64_t *state_type(int flags) { return &state_types[flags & OD_BRIDGE_XLA_CUDA]; }

static void destroy_state(void *cache) { kernel_cache_destroy(cache); }

static xla_state_request state_request(const handler *self, const xla_frame *frame) {
  return (xla_state_request){.header = {sizeof(xla_state_request), NULL},
                             .context = frame->context,
                             .stage = XLA_STAGE_INSTANTIATE,
                             .type = state_type(self->flags)};
}

static void *instantiate(const handler *self, const xla_frame *frame) {
  kernel_cache *cache;
  od_status status = kernel_cache_create(&cache);
  if (status) return to_xla_error(frame, status);
  xla_state_request request = state_request(self, frame);
  request.state = cache;
  void *error = frame->api->set_state(&request);
  if (error) kernel_cache_destroy(cache);
  return error;
}

static void *execute(const handler *self, const xla_frame *frame) {
  xla_device_request device = {{sizeof device, NULL}, frame->context, 0};
  xla_stream_request stream = {{sizeof stream, NULL}, frame->context, NULL};
  xla_state_request state = state_request(self, frame);
  const bool is_on_cuda = self->flags & OD_BRIDGE_XLA_CUDA;
  void *error = is_on_cuda || self->op->schema->flags & OD_OP_STATEFUL
                    ? frame->api->get_device(&device)
                    : NULL;
  if (!error && is_on_cuda) error = frame->api->get_stream(&stream);
  if (!error && self->flags & OD_BRIDGE_XLA_NODE_STATE) error = frame->api->get_state(&state);
  if (error) return error;
  bridge_call call = {.op = self->op, .node_kernels = state.state, .replica = device.ordinal};
  od_status status =
      is_on_cuda ? binding_find(self->op->context, device.ordinal, stream.stream, &call.binding)
                 : OD_OK;
  return to_xla_error(frame, status ? bridge_error(self->op, status) : run(&call, frame));
}

// XLA also calls a handler to ask for its version, and for the type of its state.
static void *handle(const handler *self, const xla_frame *frame) {
  const bool has_state = self->flags & OD_BRIDGE_XLA_NODE_STATE;
  for (xla_extension *each = frame->header.extensions; each; each = each->next) {
    if (each->type != XLA_EXTENSION_METADATA) continue;
    each->metadata->version =
        (xla_version){{sizeof(xla_version), NULL}, XLA_MAJOR_VERSION, XLA_MINOR_VERSION};
    each->metadata->traits = 0;
    if (has_state) each->metadata->state_type = *state_type(self->flags);
    return NULL;
  }
  if (frame->stage == XLA_STAGE_INSTANTIATE && has_state) return instantiate(self, frame);
  return frame->stage == XLA_STAGE_EXECUTE ? execute(self, frame) : NULL;
}

static void handler_body(ffi_cif *signature, void *out_error, void **arguments, void *self) {
  (void)signature;
  *(void **)out_error = handle(self, *(xla_frame **)arguments[0]);
}

od_status od_bridge_xla_handler(od_bridge_op *op, int flags, void **out_handler) {
  handler *self = malloc(sizeof *self);
  if (!self) return od_out_of_memory();
  *self = (handler){op, flags, handlers};
  handlers = self;
  return closure_make_unary(handler_body, self, out_handler);
}

od_status od_bridge_xla_state_type(int flags, void **out_type_id, const void **out_type_info) {
  static const xla_type_info info = {{sizeof info, NULL}, destroy_state};
  *out_type_id = state_type(flags);
  *out_type_info = &info;
  return OD_OK;
}

// XLA FFI handlers, for JAX. Attributes are encoded as follows: a number is an int64 or a float64,
// a list of numbers is an array, and a list of strings is a dictionary whose keys sort in the
// list's order. The attribute `_absent` lists the positions of the inputs that are left out.
#include "sdk/frameworks/common/attrs.h"
#include "sdk/frameworks/common/closure.h"
#include "sdk/frameworks/common/kernels.h"
#include "sdk/frameworks/jax/xla_api.h"

static const dtype_code dtypes[] = {{OD_FLOAT32, XLA_FFI_DataType_F32},
                                    {OD_INT32, XLA_FFI_DataType_S32},
                                    {OD_BFLOAT16, XLA_FFI_DataType_BF16},
                                    {OD_FLOAT16, XLA_FFI_DataType_F16},
                                    {OD_FLOAT64, XLA_FFI_DataType_F64},
                                    {OD_INT64, XLA_FFI_DataType_S64},
                                    {OD_BOOL, XLA_FFI_DataType_PRED},
                                    {OD_INT8, XLA_FFI_DataType_S8},
                                    {OD_INT16, XLA_FFI_DataType_S16},
                                    {OD_UINT8, XLA_FFI_DataType_U8},
                                    {OD_UINT16, XLA_FFI_DataType_U16},
                                    {OD_UINT32, XLA_FFI_DataType_U32},
                                    {OD_UINT64, XLA_FFI_DataType_U64},
                                    {OD_COMPLEX64, XLA_FFI_DataType_C64},
                                    {OD_COMPLEX128, XLA_FFI_DataType_C128},
                                    {OD_FLOAT8_E5M2, XLA_FFI_DataType_F8E5M2},
                                    {OD_FLOAT8_E4M3FN, XLA_FFI_DataType_F8E4M3FN},
                                    {OD_INT4, XLA_FFI_DataType_S4},
                                    {OD_UINT4, XLA_FFI_DataType_U4},
                                    {OD_FLOAT4_E2M1FN, XLA_FFI_DataType_F4E2M1FN},
                                    {OD_FLOAT8_E8M0FNU, XLA_FFI_DataType_F8E8M0FNU},
                                    {0}};

static od_status wrong_type(const od_attr_schema *schema) {
  return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' has the wrong type", schema->name);
}

static od_status read_strings(const od_attr_schema *schema, XLA_FFI_AttrType type, void *value,
                              arena *memory, attr_items *items) {
  const XLA_FFI_Attrs alone = {.size = 1, .types = &type, .attrs = &value};
  const XLA_FFI_Attrs *list = type == XLA_FFI_AttrType_DICTIONARY ? value : &alone;
  OD_TRY(attr_items_reserve(memory, schema->kind, list->size, items));
  for (int64_t i = 0; i < list->size; i++) {
    if (list->types[i] != XLA_FFI_AttrType_STRING) return wrong_type(schema);
    const XLA_FFI_ByteSpan *text = list->attrs[i];
    items->strings[i] = (od_string){text->ptr, text->len};
  }
  return OD_OK;
}

static od_status read_numbers(const od_attr_schema *schema, XLA_FFI_AttrType type, void *value,
                              arena *memory, attr_items *items) {
  const XLA_FFI_Scalar *scalar = value;
  XLA_FFI_Array array = {0};
  if (type == XLA_FFI_AttrType_ARRAY) array = *(const XLA_FFI_Array *)value;
  if (type == XLA_FFI_AttrType_SCALAR) array = (XLA_FFI_Array){scalar->dtype, 1, scalar->value};
  if (array.dtype != (attr_item_kind(schema->kind) == OD_ATTR_FLOAT ? XLA_FFI_DataType_F64
                                                                    : XLA_FFI_DataType_S64)) {
    return wrong_type(schema);
  }
  OD_TRY(attr_items_reserve(memory, schema->kind, (int64_t)array.size, items));
  if (array.size) memcpy(items->any, array.data, array.size * sizeof(int64_t));
  return OD_OK;
}

static od_status find_attr(const od_schema *schema, const XLA_FFI_ByteSpan *name,
                           const od_attr_schema **out_attr) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const char *known = (*out_attr = schema->attrs[i])->name;
    if (strlen(known) == name->len && memcmp(known, name->ptr, name->len) == 0) return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT, "it has no attribute '%.*s'", (int)name->len, name->ptr);
}

static od_status read_attrs(const XLA_FFI_Attrs *given, bridge_call *call, attr_items *out_absent) {
  static const od_attr_schema absent = {.name = "_absent", .kind = OD_ATTR_INT | OD_ATTR_LIST};
  od_attr *attrs = ARENA_NEW(call->memory, od_attr, given->size);
  if (!attrs) return od_out_of_memory();
  call->attrs = attrs;
  for (int64_t i = 0; i < given->size; i++) {
    const XLA_FFI_ByteSpan *name = given->names[i];
    if (name->len == strlen(absent.name) && memcmp(name->ptr, absent.name, name->len) == 0) {
      OD_TRY(read_numbers(&absent, given->types[i], given->attrs[i], call->memory, out_absent));
      continue;
    }
    const od_attr_schema *schema = NULL;
    attr_items items = {0};
    OD_TRY(find_attr(call->op->schema, name, &schema));
    OD_TRY((attr_item_kind(schema->kind) == OD_ATTR_STRING ? read_strings : read_numbers)(
        schema, given->types[i], given->attrs[i], call->memory, &items));
    OD_TRY(attr_from_items(schema, items, dtypes, &attrs[call->attr_count++]));
  }
  return OD_OK;
}

static od_status read_arguments(const XLA_FFI_CallFrame *frame, bridge_call *call) {
  attr_items absent = {0};
  OD_TRY(read_attrs(&frame->attrs, call, &absent));
  OD_TRY(bridge_reserve_inputs(call, frame->args.size + absent.count));
  for (int64_t i = 0, skipped = 0; i < call->input_count; i++) {
    if (i - skipped == frame->args.size ||
        (skipped < absent.count && absent.integers[skipped] == i)) {
      call->inputs[i] = bridge_absent_input();
      skipped++;
      continue;
    }
    const XLA_FFI_Buffer *buffer = frame->args.args[i - skipped];
    call->inputs[i] = (bridge_input){.dtype = dtype_of_code(dtypes, buffer->dtype),
                                     .is_on_device = call->binding,
                                     .shape = {buffer->rank, buffer->dims},
                                     .data = buffer->data};
  }
  return OD_OK;
}

// XLA has already allocated the results, with the shapes that were inferred while tracing.
static od_status find_result(void *user_data, int64_t index, od_tensor_spec spec,
                             bridge_output *out) {
  const XLA_FFI_Rets *results = user_data;
  const XLA_FFI_Buffer *buffer = index < results->size ? results->rets[index] : NULL;
  if (!buffer || dtype_of_code(dtypes, buffer->dtype) != spec.dtype ||
      !od_shapes_compatible(spec.shape, od_shape_of(buffer->rank, buffer->dims))) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is %s%s, which is not what XLA expects",
                     od_dtype_name(spec.dtype), od_shape_format(spec.shape).text);
  }
  *out = (bridge_output){buffer->data, (void *)buffer};
  return OD_OK;
}

static XLA_FFI_Error *to_xla_error(const XLA_FFI_CallFrame *frame, od_status status) {
  if (!status) return NULL;
  XLA_FFI_Error_Create_Args request = {sizeof request, NULL, status->message,
                                       (XLA_FFI_Error_Code)status->code};
  XLA_FFI_Error *error = frame->api->XLA_FFI_Error_Create(&request);
  od_status_free(status);
  return error;
}

// The caller sets the op, the stream binding, the cache and the replica of `call`.
static od_status run(bridge_call *call, const XLA_FFI_CallFrame *frame) {
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  call->memory = &memory;
  call->allocate = find_result;
  call->user_data = (void *)&frame->rets;
  od_status status = bridge_error(call->op, read_arguments(frame, call));
  if (!status) status = bridge_run(call);
  arena_free(&memory);
  call->memory = NULL;
  if (status || call->output_count == frame->rets.size) return status;
  return bridge_error(call->op,
                      od_errorf(OD_INVALID_ARGUMENT, "XLA expects more outputs than it has"));
}

typedef struct handler {
  od_bridge_op *op;
  int flags;
  struct handler *next;
} handler;

// Handlers last as long as the process. This list keeps them reachable for a leak checker.
static handler *handlers;

// The type id of a node's kernel cache, on the CPU and on CUDA. XLA assigns them.
static XLA_FFI_TypeId state_types[2];

static XLA_FFI_TypeId *state_type(int flags) { return &state_types[flags & OD_BRIDGE_XLA_CUDA]; }

static void destroy_state(void *cache) { kernel_cache_destroy(cache); }

static XLA_FFI_Error *instantiate(const handler *self, const XLA_FFI_CallFrame *frame) {
  kernel_cache *cache;
  od_status status = kernel_cache_create(&cache);
  if (status) return to_xla_error(frame, status);
  XLA_FFI_State_Set_Args request = {.struct_size = sizeof request,
                                    .ctx = frame->ctx,
                                    .stage = XLA_FFI_ExecutionStage_INSTANTIATE,
                                    .type_id = state_type(self->flags),
                                    .state = cache};
  XLA_FFI_Error *error = frame->api->XLA_FFI_State_Set(&request);
  if (error) kernel_cache_destroy(cache);
  return error;
}

// XLA has no pool if it is told to use one thread.
static int64_t thread_count(const XLA_FFI_CallFrame *frame) {
  int64_t count = 1;
  XLA_FFI_ThreadPool_NumThreads_Args request = {sizeof request, NULL, frame->ctx, &count};
  XLA_FFI_Error_Destroy_Args failure = {sizeof failure, NULL,
                                        frame->api->XLA_FFI_ThreadPool_NumThreads(&request)};
  if (failure.error) frame->api->XLA_FFI_Error_Destroy(&failure);
  return count;
}

static XLA_FFI_Error *execute(const handler *self, const XLA_FFI_CallFrame *frame) {
  XLA_FFI_DeviceOrdinal_Get_Args device = {.struct_size = sizeof device, .ctx = frame->ctx};
  XLA_FFI_Stream_Get_Args stream = {.struct_size = sizeof stream, .ctx = frame->ctx};
  XLA_FFI_State_Get_Args state = {.struct_size = sizeof state,
                                  .ctx = frame->ctx,
                                  .stage = XLA_FFI_ExecutionStage_INSTANTIATE,
                                  .type_id = state_type(self->flags)};
  const bool is_on_cuda = self->flags & OD_BRIDGE_XLA_CUDA;
  XLA_FFI_Error *error = is_on_cuda || self->op->schema->flags & OD_OP_STATEFUL
                             ? frame->api->XLA_FFI_DeviceOrdinal_Get(&device)
                             : NULL;
  if (!error && is_on_cuda) error = frame->api->XLA_FFI_Stream_Get(&stream);
  if (!error && self->flags & OD_BRIDGE_XLA_NODE_STATE)
    error = frame->api->XLA_FFI_State_Get(&state);
  if (error) return error;
  bridge_call call = {.op = self->op,
                      .node_kernels = state.state,
                      .replica = device.device_ordinal,
                      .threads = is_on_cuda ? 0 : thread_count(frame),
                      .returns_updates = true};
  od_status status = is_on_cuda ? binding_find(self->op->context, device.device_ordinal,
                                               stream.stream, &call.binding)
                                : OD_OK;
  return to_xla_error(frame, status ? bridge_error(self->op, status) : run(&call, frame));
}

// XLA also calls a handler to ask for its version, and for the type of its state.
static XLA_FFI_Error *handle(const handler *self, const XLA_FFI_CallFrame *frame) {
  const bool has_state = self->flags & OD_BRIDGE_XLA_NODE_STATE;
  for (XLA_FFI_Extension_Base *each = frame->extension_start; each; each = each->next) {
    if (each->type != XLA_FFI_Extension_Metadata) continue;
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)each)->metadata;
    metadata->api_version = (XLA_FFI_Api_Version){sizeof(XLA_FFI_Api_Version), NULL,
                                                  XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = self->flags & OD_BRIDGE_XLA_CAPTURABLE
                           ? XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE
                           : 0;
    if (has_state) metadata->state_type_id = *state_type(self->flags);
    return NULL;
  }
  if (frame->stage == XLA_FFI_ExecutionStage_INSTANTIATE && has_state)
    return instantiate(self, frame);
  return frame->stage == XLA_FFI_ExecutionStage_EXECUTE ? execute(self, frame) : NULL;
}

static void handler_body(ffi_cif *signature, void *out_error, void **arguments, void *self) {
  (void)signature;
  *(void **)out_error = handle(self, *(XLA_FFI_CallFrame **)arguments[0]);
}

od_status od_bridge_xla_handler(od_bridge_op *op, int flags, void **out_handler) {
  handler *self = malloc(sizeof *self);
  if (!self) return od_out_of_memory();
  *self = (handler){op, flags, handlers};
  handlers = self;
  return closure_make_unary(handler_body, self, out_handler);
}

od_status od_bridge_xla_state_type(int flags, void **out_type_id, const void **out_type_info) {
  static const XLA_FFI_TypeInfo info = {sizeof info, NULL, destroy_state};
  *out_type_id = state_type(flags);
  *out_type_info = &info;
  return OD_OK;
}

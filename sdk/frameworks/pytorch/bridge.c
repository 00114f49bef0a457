// Boxed kernels for PyTorch's dispatcher.
#include <inttypes.h>

#include "sdk/frameworks/common/arguments.h"
#include "sdk/frameworks/common/attrs.h"
#include "sdk/frameworks/common/call.h"
#include "sdk/frameworks/common/closure.h"
#include "sdk/frameworks/common/symbols.h"
#include "sdk/frameworks/pytorch/torch_api.h"

static struct {
  TORCH_FUNCTIONS(SYMBOL_MEMBER)
  TORCH_CUDA_FUNCTIONS(SYMBOL_MEMBER)
} api;
static int32_t cpu_type, cuda_type, strided_layout;
static dtype_code dtypes[OD_DTYPE_END];

// C++'s operator delete, which frees the box round an optional argument.
static void (*delete_box)(void *box);

// The meanings of a StableIValue.
typedef union torch_value {
  StableIValue bits;
  int64_t integer;  // A bool or a dtype is in its low bytes.
  double real;
  AtenTensorHandle tensor;
  StableListHandle list;
  StringHandle string;
  union torch_value *box;  // Of an optional argument; null for None.
} torch_value;

// An argument or a result of the operator.
typedef struct parameter {
  const od_attr_schema *attr;  // Null for tensors.
  bool is_list;
  const od_arg_schema *arg;      // Null for attributes.
  const od_attr_schema *length;  // For a list of tensors: a count, or a list of types.
} parameter;

typedef struct torch_op {
  od_bridge_op *op;
  int64_t argument_count;
  parameter parameters[];  // The inputs, the attributes, and then the outputs.
} torch_op;

// One call. The functions below do not check the accessors that always succeed on a strided tensor
// or a list.
typedef struct torch_call {
  bridge_call shared;
  const torch_op *definition;
  torch_value *stack;
  od_attr *attrs;
  int32_t device_type;
  int32_t device_index;
} torch_call;

static bool is_optional(const parameter *declared) {
  return declared->arg && declared->arg->flags & OD_ARG_OPTIONAL;
}

static int64_t item_count(const parameter *declared, torch_value value) {
  size_t count = 1;
  if (declared->is_list) api.torch_list_size(value.list, &count);
  return (int64_t)count;
}

static torch_value item_at(const parameter *declared, torch_value value, int64_t index) {
  if (is_optional(declared) && value.box) return *value.box;
  if (declared->is_list) api.torch_list_get_item(value.list, (size_t)index, &value.bits);
  return value;
}

// PyTorch counts the bytes of a packed tensor, so its last axis has half the size. It has a dtype
// for pairs of float4, and pairs of 4-bit integers are uint8.
static od_status store_as_pairs(arena *memory, od_tensor_spec *spec) {
  const int64_t rank = spec->shape.rank;
  if (!rank || spec->shape.dims[rank - 1] % 2) {
    return od_errorf(OD_INVALID_ARGUMENT, "PyTorch cannot hold %s%s, whose last axis is not even",
                     od_dtype_name(spec->dtype), od_shape_format(spec->shape).text);
  }
  int64_t *dims = ARENA_NEW(memory, int64_t, rank);
  if (!dims) return od_out_of_memory();
  spec->shape.dims = memcpy(dims, spec->shape.dims, (size_t)rank * sizeof *dims);
  dims[rank - 1] /= 2;
  if (spec->dtype != OD_FLOAT4_E2M1FN) spec->dtype = OD_UINT8;
  return OD_OK;
}

static od_status read_pairs(arena *memory, bridge_input *input) {
  const int64_t rank = input->shape.rank;
  if (!rank) return od_errorf(OD_INVALID_ARGUMENT, "a tensor of pairs must have an axis");
  int64_t *dims = ARENA_NEW(memory, int64_t, 2 * rank);
  if (!dims) return od_out_of_memory();
  for (int64_t axis = 0; axis < rank; axis++) {
    dims[axis] = input->shape.dims[axis] * (axis == rank - 1 ? 2 : 1);
    dims[rank + axis] = input->strides[axis] * (axis == rank - 1 ? 1 : 2);
  }
  if (dims[rank - 1] == 2) dims[2 * rank - 1] = 1;
  input->shape.dims = dims;
  input->strides = dims + rank;
  return OD_OK;
}

static od_status allocate(void *user_data, int64_t index, od_tensor_spec spec, bridge_output *out) {
  (void)index;
  torch_call *call = user_data;
  if (od_dtype_is_packed(spec.dtype)) OD_TRY(store_as_pairs(call->shared.memory, &spec));
  int32_t code;
  OD_TRY(code_of_dtype(dtypes, spec.dtype, &code));
  int64_t *strides = ARENA_NEW(call->shared.memory, int64_t, spec.shape.rank);
  if (!strides) return od_out_of_memory();
  int64_t stride = 1;
  bool fails = false;
  AtenTensorHandle tensor;
  for (int64_t axis = spec.shape.rank - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    if (spec.shape.dims[axis])
      fails |= __builtin_mul_overflow(stride, spec.shape.dims[axis], &stride);
  }
  if (fails || api.aoti_torch_empty_strided(spec.shape.rank, spec.shape.dims, strides, code,
                                            call->device_type, call->device_index, &tensor)) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "PyTorch cannot allocate %s%s",
                     od_dtype_name(spec.dtype), od_shape_format(spec.shape).text);
  }
  out->handle = tensor;
  api.torch_get_mutable_data_ptr(tensor, &out->data);
  return OD_OK;
}

// The call runs on the device of its CUDA inputs. Inputs on the CPU may be mixed with those.
static od_status place_on_cuda(torch_call *call, AtenTensorHandle tensor) {
  int32_t device_index = 0;
  api.aoti_torch_get_device_index(tensor, &device_index);
  if (!call->shared.binding) {
    void *stream;
    if (!api.aoti_torch_get_current_cuda_stream ||
        api.aoti_torch_get_current_cuda_stream(device_index, &stream)) {
      return od_errorf(OD_UNAVAILABLE, "PyTorch gives no stream for cuda:%d", device_index);
    }
    OD_TRY(binding_find(call->shared.op->context, device_index, stream, &call->shared.binding));
    call->device_type = cuda_type;
    call->device_index = device_index;
  } else if (device_index != call->device_index) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is on cuda:%d, but an earlier one is on cuda:%d",
                     device_index, call->device_index);
  }
  return OD_OK;
}

static od_status read_input(torch_call *call, const od_arg_schema *arg, AtenTensorHandle tensor,
                            int64_t index) {
  bridge_input *input = &call->shared.inputs[index];
  *input = bridge_absent_input();
  if (!tensor) return OD_OK;
  int32_t device_type = 0, layout = 0, code = 0;
  if (api.aoti_torch_get_device_type(tensor, &device_type) ||
      api.aoti_torch_get_layout(tensor, &layout) || layout != strided_layout ||
      (device_type != cpu_type && device_type != cuda_type)) {
    return od_errorf(OD_INVALID_ARGUMENT, "it must be a strided tensor on the CPU or on CUDA");
  }
  api.aoti_torch_get_dtype(tensor, &code);
  *input = (bridge_input){.dtype = dtype_of_code(dtypes, code),
                          .is_on_device = device_type == cuda_type};
  int64_t *dims = NULL, *strides = NULL;
  if (api.aoti_torch_get_dim(tensor, &input->shape.rank) ||
      api.aoti_torch_get_sizes(tensor, &dims) ||
      (arg->flags & OD_ARG_MUTABLE ? api.torch_get_mutable_data_ptr(tensor, (void **)&input->data)
                                   : api.torch_get_const_data_ptr(tensor, &input->data)) ||
      api.aoti_torch_get_strides(tensor, &strides)) {
    return od_errorf(OD_INVALID_ARGUMENT, "it has no memory of its own");
  }
  input->shape.dims = dims;
  input->strides = strides;
  if (input->dtype == OD_UINT8 && (arg->dtype == OD_INT4 || arg->dtype == OD_UINT4))
    input->dtype = arg->dtype;
  if (od_dtype_is_packed(input->dtype)) OD_TRY(read_pairs(call->shared.memory, input));
  return input->is_on_device && input->dtype ? place_on_cuda(call, tensor) : OD_OK;
}

// Sets the attribute that holds a list's length or dtypes. Several lists may share it, and must
// then agree.
static od_status set_length_attr(torch_call *call, const od_attr_schema *length, int64_t first,
                                 int64_t count) {
  for (int64_t i = 0; i < call->shared.attr_count; i++) {
    const od_attr *given = &call->attrs[i];
    if (given->name != length->name) continue;
    if (count == (given->kind == OD_ATTR_INT ? given->value.integer : given->count)) return OD_OK;
    return od_errorf(OD_INVALID_ARGUMENT, "the lists that share '%s' differ in length",
                     given->name);
  }
  od_attr *attr = &call->attrs[call->shared.attr_count++];
  *attr = od_attr_int(length->name, count);
  if (length->kind == OD_ATTR_INT) return OD_OK;
  od_dtype *types = ARENA_NEW(call->shared.memory, od_dtype, count);
  if (!types) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) types[i] = call->shared.inputs[first + i].dtype;
  *attr = od_attr_list(length->name, OD_ATTR_TYPE, count, types);
  return OD_OK;
}

static od_status read_inputs(torch_call *call) {
  const parameter *declared = call->definition->parameters;
  const int64_t argument_count = call->shared.op->schema->input_count;
  int64_t total = 0;
  for (int64_t i = 0; i < argument_count; i++) total += item_count(&declared[i], call->stack[i]);
  OD_TRY(bridge_reserve_inputs(&call->shared, total));
  for (int64_t i = 0, next = 0; i < argument_count; i++) {
    const int64_t count = item_count(&declared[i], call->stack[i]);
    for (int64_t item = 0; item < count; item++, next++) {
      od_status status = read_input(call, declared[i].arg,
                                    item_at(&declared[i], call->stack[i], item).tensor, next);
      if (status) return od_status_prefix(status, "input %" PRId64, next);
    }
    if (declared[i].is_list) OD_TRY(set_length_attr(call, declared[i].length, next - count, count));
  }
  return OD_OK;
}

static od_status read_attr(torch_call *call, const parameter *declared, torch_value value) {
  const od_attr_kind kind = attr_item_kind(declared->attr->kind);
  attr_items items;
  OD_TRY(attr_items_reserve(call->shared.memory, kind, item_count(declared, value), &items));
  for (int64_t i = 0; i < items.count; i++) {
    const torch_value item = item_at(declared, value, i);
    if (kind == OD_ATTR_STRING) {
      size_t size = 0;
      api.torch_string_length(item.string, &size);
      api.torch_string_c_str(item.string, &items.strings[i].data);
      items.strings[i].size = size;
    } else if (kind == OD_ATTR_FLOAT) {
      items.reals[i] = item.real;
    } else {
      items.integers[i] = item.integer;
    }
  }
  return attr_from_items(declared->attr, items, dtypes, &call->attrs[call->shared.attr_count++]);
}

static od_status read_arguments(torch_call *call) {
  const od_schema *schema = call->shared.op->schema;
  call->shared.attrs = call->attrs = ARENA_NEW(call->shared.memory, od_attr, schema->attr_count);
  if (!call->attrs) return od_out_of_memory();
  OD_TRY(read_inputs(call));
  for (int64_t i = schema->input_count; i < call->definition->argument_count; i++) {
    OD_TRY(read_attr(call, &call->definition->parameters[i], call->stack[i]));
  }
  return OD_OK;
}

static int64_t result_length(const torch_call *call, const parameter *declared) {
  for (int64_t i = 0; declared->is_list && i < call->shared.attr_count; i++) {
    const od_attr *attr = &call->attrs[i];
    if (attr->name != declared->length->name) continue;
    return attr->kind == OD_ATTR_INT ? attr->value.integer : attr->count;
  }
  return 1;
}

static void release_arguments(const torch_call *call) {
  for (int64_t i = 0; i < call->definition->argument_count; i++) {
    const parameter *declared = &call->definition->parameters[i];
    const bool has_handles =
        !declared->attr || attr_item_kind(declared->attr->kind) == OD_ATTR_STRING;
    for (int64_t item = has_handles ? item_count(declared, call->stack[i]) : 0; item--;) {
      const torch_value value = item_at(declared, call->stack[i], item);
      if (declared->attr) {
        api.torch_delete_string(value.string);
      } else if (value.tensor) {
        api.aoti_torch_delete_tensor_object(value.tensor);
      }
    }
    if (declared->is_list) api.torch_delete_list(call->stack[i].list);
    if (is_optional(declared)) delete_box(call->stack[i].box);
  }
}

// The results replace the arguments on the stack. On failure the outputs are still the caller's.
static od_status write_results(const torch_call *call) {
  const parameter *declared = call->definition->parameters + call->definition->argument_count;
  const bridge_output *next = call->shared.outputs;
  for (int64_t i = 0; i < call->shared.op->schema->output_count; i++) {
    torch_value *result = &call->stack[i];
    const int64_t count = result_length(call, &declared[i]);
    if (!declared[i].is_list) {
      result->tensor = next++->handle;
    } else if (!api.torch_new_list_reserve_size((size_t)count, &result->list)) {
      for (const bridge_output *end = next + count; next < end; next++) {
        api.torch_list_push_back(result->list, (torch_value){.tensor = next->handle}.bits);
      }
    } else {
      while (i--) {
        if (declared[i].is_list) api.torch_delete_list(call->stack[i].list);
      }
      return od_out_of_memory();
    }
  }
  return OD_OK;
}

static od_status run(const torch_op *definition, torch_value *stack) {
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  torch_call call = {
      .shared = {.op = definition->op, .memory = &memory, .allocate = allocate, .user_data = &call},
      .definition = definition,
      .stack = stack,
      .device_type = cpu_type};
  uint32_t threads = 0;
  api.torch_get_num_threads(&threads);
  call.shared.threads = threads;
  od_status status = bridge_error(definition->op, read_arguments(&call));
  if (!status) status = bridge_run(&call.shared);
  release_arguments(&call);
  if (!status) status = write_results(&call);
  for (int64_t i = 0; status && i < call.shared.output_count; i++) {
    AtenTensorHandle output = call.shared.outputs[i].handle;
    if (output) api.aoti_torch_delete_tensor_object(output);
  }
  arena_free(&memory);
  return status;
}

// aoti_torch_check throws through this frame and libffi's, so everything must be freed before it is
// called.
static void boxed_kernel(ffi_cif *signature, void *out_result, void **arguments, void *user_data) {
  (void)signature, (void)out_result;
  od_status status = run(user_data, *(torch_value **)arguments[0]);
  if (!status) return;
  char message[4096];
  (void)snprintf(message, sizeof message, "%s: %s", od_code_name(status->code), status->message);
  od_status_free(status);
  api.aoti_torch_check(false, __func__, __FILE__, __LINE__, message);
}

static bool is_named(const od_attr_schema *attr, const char *name) {
  return name && strcmp(attr->name, name) == 0;
}

static parameter tensor_parameter(const od_schema *schema, const od_arg_schema *arg) {
  const od_attr_schema *length = length_attr_of(schema, arg);
  return (parameter){.is_list = length, .arg = arg, .length = length};
}

static bool is_decided_by_inputs(const od_schema *schema, const od_attr_schema *attr) {
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    if (is_named(attr, arg->type_attr) || is_named(attr, arg->count_attr)) return true;
  }
  return false;
}

static torch_op *describe(od_bridge_op *op) {
  const od_schema *schema = op->schema;
  const size_t most = (size_t)(schema->input_count + schema->attr_count + schema->output_count);
  torch_op *self = malloc(sizeof *self + most * sizeof(parameter));
  if (!self) return NULL;
  parameter *next = self->parameters;
  for (int64_t i = 0; i < schema->input_count; i++) {
    *next++ = tensor_parameter(schema, schema->inputs[i]);
  }
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const od_attr_schema *attr = schema->attrs[i];
    if (is_decided_by_inputs(schema, attr)) continue;
    *next++ = (parameter){.attr = attr, .is_list = attr_is_sequence(attr->kind)};
  }
  self->op = op;
  self->argument_count = next - self->parameters;
  for (int64_t i = 0; i < schema->output_count; i++) {
    *next++ = tensor_parameter(schema, schema->outputs[i]);
  }
  return self;
}

od_status od_bridge_torch_implement(od_bridge_op *op, const char *space, const char *name,
                                    const char *dispatch_key, void **out_registration) {
  static ffi_type *parameters[] = {&ffi_type_pointer, &ffi_type_uint64, &ffi_type_uint64};
  torch_op *definition = describe(op);
  if (!definition) return od_out_of_memory();
  void *kernel;
  TorchLibraryHandle library = NULL;
  od_status status = closure_make(&ffi_type_void, parameters, 3, boxed_kernel, definition, &kernel);
  if (!status &&
      (api.aoti_torch_library_init_impl(space, dispatch_key, __FILE__, __LINE__, &library) ||
       api.torch_library_impl(library, name, kernel, TORCH_VERSION_2_10_0))) {
    status = od_errorf(OD_INTERNAL, "PyTorch refused the %s kernel of %s::%s", dispatch_key, space,
                       op->schema->name);
  }
  *out_registration = library;
  if (status) free(definition);
  return status;
}

od_status od_bridge_torch_withdraw(void *registration) {
  if (!api.aoti_torch_delete_library_object(registration)) return OD_OK;
  return od_errorf(OD_INTERNAL, "PyTorch cannot remove a kernel");
}

od_status od_bridge_torch_dtype(const char *name, int32_t *out_code) {
  const dtype_code *found = dtype_named(dtypes, name);
  *out_code = found->code;
  return found->dtype ? OD_OK : od_errorf(OD_UNIMPLEMENTED, "PyTorch has no dtype %s", name);
}

static od_status find_dtypes(const char *library) {
  dtype_code *next = dtypes;
  for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) {
    if (!od_dtype_bits(dtype) || dtype == OD_STRING) continue;
    char name[48];
    __typeof__(api.aoti_torch_dtype_float32) code_of = NULL;
    (void)snprintf(name, sizeof name, "aoti_torch_dtype_%s%s", od_dtype_name(dtype),
                   od_dtype_is_packed(dtype) ? "_x2" : "");
    od_status status = symbols_find(library, (symbol[]){{name, &code_of}, {0}});
    // Which of the narrow dtypes PyTorch has depends on its release.
    if (!od_dtype_abi_minor(dtype)) OD_TRY(status);
    if (!status) *next++ = (dtype_code){dtype, code_of()};
    od_status_free(status);
  }
  return OD_OK;
}

od_status od_bridge_torch_open(const char *library) {
  static const symbol symbols[] = {TORCH_FUNCTIONS(SYMBOL_ENTRY){0}};
  static const symbol cuda_symbols[] = {TORCH_CUDA_FUNCTIONS(SYMBOL_ENTRY){0}};
  OD_TRY(od_status_prefix(symbols_find(library, symbols), "PyTorch must be 2.10 or later"));
  OD_TRY(symbols_find(library, (symbol[]){{"_ZdlPv", &delete_box}, {0}}));
  od_status_free(symbols_find(library, cuda_symbols));
  cpu_type = api.aoti_torch_device_type_cpu();
  cuda_type = api.aoti_torch_device_type_cuda();
  strided_layout = api.aoti_torch_layout_strided();
  return find_dtypes(library);
}

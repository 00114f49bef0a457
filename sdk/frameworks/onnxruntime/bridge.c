// Custom ops for ONNX Runtime's CPU provider.
#include <inttypes.h>

#include "sdk/frameworks/common/kernels.h"
#include "sdk/frameworks/onnxruntime/attrs.h"
#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"

ort_functions ort;

const dtype_code ort_dtypes[] = {{OD_FLOAT32, 1},   {OD_INT64, 7},
                                 {OD_INT32, 6},     {OD_FLOAT16, 10},
                                 {OD_FLOAT64, 11},  {OD_BOOL, 9},
                                 {OD_UINT8, 2},     {OD_INT8, 3},
                                 {OD_UINT16, 4},    {OD_INT16, 5},
                                 {OD_UINT32, 12},   {OD_UINT64, 13},
                                 {OD_BFLOAT16, 16}, {OD_DTYPE_UNKNOWN, ORT_ANY_DTYPE}};

typedef struct parameters {
  const int32_t *codes;
  size_t count;
  bool ends_in_list;
} parameters;

typedef struct custom_op {
  ort_op callbacks;
  od_bridge_op *op;
  parameters inputs;
  parameters outputs;
  int32_t codes[];
} custom_op;

typedef struct node {
  od_bridge_op *op;
  kernel_cache *kernels;
  ort_attrs attrs;
  arena memory;
} node;

static _Thread_local void *added_domain;

static const custom_op *own(const ort_op *op) { return (const custom_op *)op; }

static od_bridge_op *op_of(const ort_op *op) { return own(op)->op; }

static void *to_ort_error(od_status status) {
  if (!status) return NULL;
  int32_t code = ORT_FAIL;
  if (status->code == OD_INVALID_ARGUMENT) code = ORT_INVALID_ARGUMENT;
  if (status->code == OD_UNIMPLEMENTED) code = ORT_NOT_IMPLEMENTED;
  void *error = ort.new_error(code, status->message);
  od_status_free(status);
  return error;
}

static void destroy(void *kernel) {
  node *self = kernel;
  if (!self) return;
  kernel_cache_destroy(self->kernels);
  arena_free(&self->memory);
  free(self);
}

static void *create(const ort_op *op, const void *table, const void *info, void **out_kernel) {
  (void)table;
  node *self = *out_kernel = malloc(sizeof *self);
  if (!self) return to_ort_error(od_out_of_memory());
  self->op = op_of(op);
  self->memory = (arena){0};
  od_status status = kernel_cache_for_node(self->op, &self->kernels);
  if (!status) status = ort_attrs_of_node(self->op->schema, info, &self->memory, &self->attrs);
  if (status) {
    destroy(self);
    *out_kernel = NULL;
  }
  return to_ort_error(bridge_error(op_of(op), status));
}

static od_status allocate(void *context, int64_t index, od_tensor_spec spec, bridge_output *out) {
  OD_TRY(ort_check(ort.call_output(context, (size_t)index, spec.shape.dims, (size_t)spec.shape.rank,
                                   &out->handle)));
  if (!out->handle) return od_errorf(OD_INVALID_ARGUMENT, "the node does not name it");
  int32_t code = 0;
  OD_TRY(ort_check(ort.tensor_layout(out->handle, &code, &spec.shape.dims, &(size_t){0})));
  if (dtype_of_code(ort_dtypes, code) == spec.dtype) {
    return ort_check(ort.tensor_data(out->handle, &out->data));
  }
  return od_errorf(OD_INVALID_ARGUMENT, "it is %s, but the model declares another dtype",
                   od_dtype_name(spec.dtype));
}

static od_status read_inputs(const void *context, bridge_call *call) {
  size_t count = 0;
  OD_TRY(ort_check(ort.call_input_count(context, &count)));
  OD_TRY(bridge_reserve_inputs(call, (int64_t)count));
  for (size_t i = 0; i < count; i++) {
    const void *tensor = NULL;
    const int64_t *dims = NULL;
    void *data = NULL;
    int32_t code = 0;
    size_t rank = 0;
    OD_TRY(ort_check(ort.call_input(context, i, &tensor)));
    if (!tensor) return od_errorf(OD_INVALID_ARGUMENT, "the node does not name input %zu", i);
    OD_TRY(ort_check(ort.tensor_layout(tensor, &code, &dims, &rank)));
    OD_TRY(ort_check(ort.tensor_data(tensor, &data)));
    call->inputs[i] = (bridge_input){
        .dtype = dtype_of_code(ort_dtypes, code), .shape = {(int64_t)rank, dims}, .data = data};
  }
  return OD_OK;
}

static od_status check_output_count(const void *context, int64_t made) {
  size_t named = 0;
  OD_TRY(ort_check(ort.call_output_count(context, &named)));
  if ((int64_t)named == made) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "the node names %zu outputs, not %" PRId64, named, made);
}

static void *compute(void *kernel, void *context) {
  const node *self = kernel;
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  bridge_call call = {.op = self->op,
                      .memory = &memory,
                      .attrs = self->attrs.items,
                      .attr_count = self->attrs.count,
                      .node_kernels = self->kernels,
                      .allocate = allocate,
                      .user_data = context};
  od_status status = bridge_error(self->op, read_inputs(context, &call));
  if (!status) status = bridge_run(&call);
  if (!status) status = bridge_error(self->op, check_output_count(context, call.output_count));
  arena_free(&memory);
  return to_ort_error(status);
}

// ONNX Runtime shows an unknown rank as a scalar, so a scalar's rank is taken to be unknown.
static od_status read_spec(const void *inference, size_t index, arena *memory,
                           od_tensor_spec *out_spec) {
  void *spec = NULL;
  int32_t code = 0;
  size_t rank = 0;
  OD_TRY(ort_check(ort.inference_input(inference, index, &spec)));
  OD_TRY(ort_check(ort.spec_dtype(spec, &code)));
  OD_TRY(ort_check(ort.spec_rank(spec, &rank)));
  int64_t *dims = ARENA_NEW(memory, int64_t, rank);
  if (!dims) return od_out_of_memory();
  *out_spec = (od_tensor_spec){dtype_of_code(ort_dtypes, code),
                               rank ? od_shape_of((int64_t)rank, dims) : od_shape_unknown(), NULL};
  return ort_check(ort.spec_dims(spec, dims, rank));
}

// ONNX Runtime takes sizes that have one name to be equal, so each unknown one gets its own.
static od_status name_unknown_sizes(void *spec, od_shape shape, arena *memory) {
  typedef char size_name[32];
  static _Atomic uint64_t named_count;
  size_name *texts = ARENA_NEW(memory, size_name, shape.rank);
  const char **names = ARENA_NEW(memory, const char *, shape.rank);
  if (!texts || !names) return od_out_of_memory();
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    names[axis] = shape.dims[axis] < 0 ? texts[axis] : "";
    (void)snprintf(texts[axis], sizeof *texts, "opdock_%" PRIu64, named_count++);
  }
  return ort_check(ort.set_spec_dim_names(spec, names, (size_t)shape.rank));
}

static od_status fill_spec(void *spec, od_tensor_spec output, arena *memory) {
  int32_t code;
  OD_TRY(code_of_dtype(ort_dtypes, output.dtype, &code));
  OD_TRY(ort_check(ort.set_spec_dtype(spec, code)));
  OD_TRY(ort_check(ort.set_spec_dims(spec, output.shape.dims, (size_t)output.shape.rank)));
  return name_unknown_sizes(spec, output.shape, memory);
}

// There is no way to give a dtype without a rank.
static od_status set_output(void *inference, int64_t index, od_tensor_spec output) {
  if (output.shape.rank < 0) return OD_OK;
  void *spec = NULL;
  OD_TRY(ort_check(ort.create_spec(&spec)));
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_status status = fill_spec(spec, output, &memory);
  if (!status) status = ort_check(ort.set_inferred_output(inference, (size_t)index, spec));
  arena_free(&memory);
  ort.release_spec(spec);
  return status;
}

static od_status infer_outputs(const od_bridge_op *op, void *inference, arena *memory) {
  size_t count = 0;
  ort_attrs attrs;
  OD_TRY(ort_attrs_of_inference(op->schema, inference, memory, &attrs));
  OD_TRY(ort_check(ort.inference_input_count(inference, &count)));
  od_tensor_spec *inputs = ARENA_NEW(memory, od_tensor_spec, count);
  if (!inputs) return od_out_of_memory();
  for (size_t i = 0; i < count; i++) OD_TRY(read_spec(inference, i, memory, &inputs[i]));
  const od_op_call call = {.struct_size = sizeof call,
                           .op = op->schema->name,
                           .attrs = attrs.items,
                           .attr_count = attrs.count};
  return od_infer(op->context, &call, inputs, (int64_t)count, set_output, inference);
}

// ONNX Runtime would ignore an error. The kernel meets it again, and reports it.
static void *infer(const ort_op *op, void *inference) {
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_status_free(infer_outputs(op_of(op), inference, &memory));
  arena_free(&memory);
  return NULL;
}

static const char *name_of(const ort_op *op) { return op_of(op)->schema->name; }

static const char *default_provider(const ort_op *op) { return (void)op, NULL; }

static int32_t default_memory(const ort_op *op, size_t index) { return (void)op, (void)index, 0; }

static int no_minimum(const ort_op *op) { return (void)op, 0; }

// Defines the callbacks that describe the inputs, or the outputs.
#define DEFINE_SIDE(side)                                                            \
  static size_t side##_count(const ort_op *op) { return own(op)->side.count; }       \
  static int32_t side##_dtype(const ort_op *op, size_t index) {                      \
    return own(op)->side.codes[index];                                               \
  }                                                                                  \
  static int32_t side##_arity(const ort_op *op, size_t index) {                      \
    const parameters *all = &own(op)->side;                                          \
    return all->ends_in_list && index + 1 == all->count ? ORT_VARIADIC : ORT_SINGLE; \
  }                                                                                  \
  static int side##_are_alike(const ort_op *op) {                                    \
    return own(op)->side.codes[side##_count(op) - 1] != ORT_ANY_DTYPE;               \
  }
DEFINE_SIDE(inputs)
DEFINE_SIDE(outputs)

static const ort_op callbacks = {.version = ORT_API_VERSION,
                                 .name = name_of,
                                 .provider = default_provider,
                                 .input_dtype = inputs_dtype,
                                 .input_count = inputs_count,
                                 .output_dtype = outputs_dtype,
                                 .output_count = outputs_count,
                                 .destroy = destroy,
                                 .input_arity = inputs_arity,
                                 .output_arity = outputs_arity,
                                 .input_memory = default_memory,
                                 .fewest_variadic_inputs = no_minimum,
                                 .variadic_inputs_are_alike = inputs_are_alike,
                                 .fewest_variadic_outputs = no_minimum,
                                 .variadic_outputs_are_alike = outputs_are_alike,
                                 .create = create,
                                 .compute = compute,
                                 .infer = infer};

static parameters read_parameters(const char *const *dtypes, bool ends_in_list, int32_t *codes) {
  parameters read = {.codes = codes, .ends_in_list = ends_in_list};
  for (; dtypes[read.count]; read.count++) {
    codes[read.count] = dtype_named(ort_dtypes, dtypes[read.count])->code;
  }
  return read;
}

od_status od_bridge_onnxruntime_op(od_bridge_op *op, const char *const *inputs,
                                   int inputs_end_in_list, const char *const *outputs,
                                   int outputs_end_in_list, void **out_custom_op) {
  size_t count = 0;
  for (const char *const *each = inputs; *each; each++) count++;
  for (const char *const *each = outputs; *each; each++) count++;
  custom_op *made = *out_custom_op = malloc(sizeof *made + count * sizeof *made->codes);
  if (!made) return od_out_of_memory();
  made->callbacks = callbacks;
  made->op = op;
  made->inputs = read_parameters(inputs, inputs_end_in_list, made->codes);
  made->outputs = read_parameters(outputs, outputs_end_in_list, made->codes + made->inputs.count);
  return OD_OK;
}

od_status od_bridge_onnxruntime_add(void *domain, const void *op) {
  return ort_check(ort.add_to_domain(domain, op));
}

od_status od_bridge_onnxruntime_release_domain(void *domain) {
  ort.release_domain(domain);
  return OD_OK;
}

od_status od_bridge_onnxruntime_take_domain(void **out_domain) {
  *out_domain = added_domain;
  added_domain = NULL;
  return *out_domain ? OD_OK : od_errorf(OD_UNAVAILABLE, "ONNX Runtime must be 1.24 or later");
}

// What ONNX Runtime calls in a library of custom ops.
OD_EXPORT void *RegisterCustomOps(void *options, const ort_entry *entry);

void *RegisterCustomOps(void *options, const ort_entry *entry) {
  void *const *table = entry->table_of_version(ORT_API_VERSION);
  if (!table) return NULL;
#define ORT_COPY(position, result, name, parameters) \
  memcpy(&ort.name, &table[position], sizeof ort.name);
  if (!ort.new_error) {
    ORT_FUNCTIONS(ORT_COPY)
  }
  void *error = ort.create_domain("opdock", &added_domain);
  return error ? error : ort.add_domain(options, added_domain);
}

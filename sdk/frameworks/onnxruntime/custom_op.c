#include "sdk/frameworks/onnxruntime/custom_op.h"

#include <inttypes.h>

#include "sdk/frameworks/common/arguments.h"
#include "sdk/frameworks/common/kernels.h"
#include "sdk/frameworks/onnxruntime/attrs.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

typedef struct node {
  od_bridge_op *op;
  kernel_cache *kernels;
  ort_attrs attrs;
  arena memory;
} node;

static const custom_op *own(const OrtCustomOp *op) { return (const custom_op *)op; }

static od_bridge_op *op_of(const OrtCustomOp *op) { return own(op)->op; }

static void destroy(void *kernel) {
  node *self = kernel;
  if (!self) return;
  kernel_cache_destroy(self->kernels);
  arena_free(&self->memory);
  free(self);
}

static OrtStatus *create(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                         void **out_kernel) {
  (void)api;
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
  OrtValue *tensor = NULL;
  OD_TRY(ort_check(ort->KernelContext_GetOutput(context, (size_t)index, spec.shape.dims,
                                                (size_t)spec.shape.rank, &tensor)));
  out->handle = tensor;
  if (!out->handle) return od_errorf(OD_INVALID_ARGUMENT, "the node does not name it");
  ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  OD_TRY(ort_check(ort->GetTensorElementTypeAndShapeDataReference(out->handle, &code,
                                                                  &spec.shape.dims, &(size_t){0})));
  if (dtype_of_code(ort_dtypes, code) == spec.dtype) {
    return ort_check(ort->GetTensorMutableData(out->handle, &out->data));
  }
  return od_errorf(OD_INVALID_ARGUMENT, "it is %s, but the model declares another dtype",
                   od_dtype_name(spec.dtype));
}

static od_status read_inputs(const OrtKernelContext *context, bridge_call *call) {
  size_t count = 0;
  OD_TRY(ort_check(ort->KernelContext_GetInputCount(context, &count)));
  // Optional inputs at the end need not be named at all.
  const od_schema *schema = call->op->schema;
  bool has_lists = false;
  for (int64_t i = 0; (int64_t)count < schema->input_count && i < schema->input_count; i++)
    has_lists |= length_attr_of(schema, schema->inputs[i]) != NULL;
  OD_TRY(bridge_reserve_inputs(call, (int64_t)count < schema->input_count && !has_lists
                                         ? schema->input_count
                                         : (int64_t)count));
  for (int64_t i = 0; i < call->input_count; i++) call->inputs[i] = bridge_absent_input();
  for (size_t i = 0; i < count; i++) {
    const OrtValue *tensor = NULL;
    const int64_t *dims = NULL;
    void *data = NULL;
    ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    size_t rank = 0;
    OD_TRY(ort_check(ort->KernelContext_GetInput(context, i, &tensor)));
    if (!tensor) continue;
    OD_TRY(ort_check(ort->GetTensorElementTypeAndShapeDataReference(tensor, &code, &dims, &rank)));
    OD_TRY(ort_check(ort->GetTensorMutableData((OrtValue *)tensor, &data)));
    call->inputs[i] = (bridge_input){
        .dtype = dtype_of_code(ort_dtypes, code), .shape = {(int64_t)rank, dims}, .data = data};
  }
  return OD_OK;
}

static od_status check_output_count(const OrtKernelContext *context, int64_t made) {
  size_t named = 0;
  OD_TRY(ort_check(ort->KernelContext_GetOutputCount(context, &named)));
  if ((int64_t)named == made) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "the node names %zu outputs, not %" PRId64, named, made);
}

static OrtStatus *compute(void *kernel, OrtKernelContext *context) {
  const node *self = kernel;
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  bridge_call call = {.op = self->op,
                      .memory = &memory,
                      .attrs = self->attrs.items,
                      .attr_count = self->attrs.count,
                      .node_kernels = self->kernels,
                      .returns_updates = true,
                      .allocate = allocate,
                      .user_data = context};
  od_status status = bridge_error(self->op, read_inputs(context, &call));
  if (!status) status = bridge_run(&call);
  if (!status) status = bridge_error(self->op, check_output_count(context, call.output_count));
  arena_free(&memory);
  return to_ort_error(status);
}

// ONNX Runtime shows an unknown rank as a scalar, so a scalar's rank is taken to be unknown.
static od_status read_spec(const OrtShapeInferContext *inference, size_t index, arena *memory,
                           od_tensor_spec *out_spec) {
  OrtTensorTypeAndShapeInfo *spec = NULL;
  ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t rank = 0;
  OD_TRY(ort_check(ort->ShapeInferContext_GetInputTypeShape(inference, index, &spec)));
  *out_spec = od_spec_like(NULL);
  if (!spec) return OD_OK;
  OD_TRY(ort_check(ort->GetTensorElementType(spec, &code)));
  OD_TRY(ort_check(ort->GetDimensionsCount(spec, &rank)));
  int64_t *dims = ARENA_NEW(memory, int64_t, rank);
  if (!dims) return od_out_of_memory();
  *out_spec = (od_tensor_spec){dtype_of_code(ort_dtypes, code),
                               rank ? od_shape_of((int64_t)rank, dims) : od_shape_unknown(), NULL};
  return ort_check(ort->GetDimensions(spec, dims, rank));
}

// ONNX Runtime assumes that sizes with the same name are equal, so each unknown size gets a unique
// name.
static od_status name_unknown_sizes(OrtTensorTypeAndShapeInfo *spec, od_shape shape,
                                    arena *memory) {
  typedef char size_name[32];
  static _Atomic uint64_t named_count;
  size_name *texts = ARENA_NEW(memory, size_name, shape.rank);
  const char **names = ARENA_NEW(memory, const char *, shape.rank);
  if (!texts || !names) return od_out_of_memory();
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    names[axis] = shape.dims[axis] < 0 ? texts[axis] : "";
    (void)snprintf(texts[axis], sizeof *texts, "opdock_%" PRIu64, named_count++);
  }
  return ort_check(ort->SetSymbolicDimensions(spec, names, (size_t)shape.rank));
}

static od_status fill_spec(OrtTensorTypeAndShapeInfo *spec, od_tensor_spec output, arena *memory) {
  int32_t code;
  OD_TRY(code_of_dtype(ort_dtypes, output.dtype, &code));
  OD_TRY(ort_check(ort->SetTensorElementType(spec, code)));
  OD_TRY(ort_check(ort->SetDimensions(spec, output.shape.dims, (size_t)output.shape.rank)));
  return name_unknown_sizes(spec, output.shape, memory);
}

// ONNX Runtime cannot be given a dtype without a rank, so an output of unknown rank is left unset.
static od_status set_output(void *inference, int64_t index, od_tensor_spec output) {
  if (output.shape.rank < 0) return OD_OK;
  OrtTensorTypeAndShapeInfo *spec = NULL;
  OD_TRY(ort_check(ort->CreateTensorTypeAndShapeInfo(&spec)));
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_status status = fill_spec(spec, output, &memory);
  if (!status)
    status = ort_check(ort->ShapeInferContext_SetOutputTypeShape(inference, (size_t)index, spec));
  arena_free(&memory);
  ort->ReleaseTensorTypeAndShapeInfo(spec);
  return status;
}

typedef struct inference_results {
  OrtShapeInferContext *inference;
  int64_t update_count;
} inference_results;

static od_status set_later_output(void *untyped, int64_t index, od_tensor_spec output) {
  const inference_results *results = untyped;
  return set_output(results->inference, results->update_count + index, output);
}

static od_status infer_outputs(const od_bridge_op *op, OrtShapeInferContext *inference,
                               arena *memory) {
  size_t count = 0;
  ort_attrs attrs;
  OD_TRY(ort_attrs_of_inference(op->schema, inference, memory, &attrs));
  OD_TRY(ort_check(ort->ShapeInferContext_GetInputCount(inference, &count)));
  od_tensor_spec *inputs = ARENA_NEW(memory, od_tensor_spec, count);
  if (!inputs) return od_out_of_memory();
  for (size_t i = 0; i < count; i++) OD_TRY(read_spec(inference, i, memory, &inputs[i]));
  const od_op_call call = {.struct_size = sizeof call,
                           .op = op->schema->name,
                           .attrs = attrs.items,
                           .attr_count = attrs.count};
  inference_results results = {inference, 0};
  const flat_call flat = {op->schema, attrs.items, attrs.count, (int64_t)count};
  for (int64_t i = 0; op->writes_inputs && i < flat.input_count; i++) {
    if (is_mutable_at(&flat, i)) OD_TRY(set_output(inference, results.update_count++, inputs[i]));
  }
  return od_infer(op->context, &call, inputs, (int64_t)count, set_later_output, &results);
}

// ONNX Runtime ignores an error from a shape function. The kernel gets the same error when it runs,
// and reports it then.
static OrtStatus *infer(const OrtCustomOp *op, OrtShapeInferContext *inference) {
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_status_free(infer_outputs(op_of(op), inference, &memory));
  arena_free(&memory);
  return NULL;
}

static const char *name_of(const OrtCustomOp *op) { return op_of(op)->schema->name; }

static const char *default_provider(const OrtCustomOp *op) { return (void)op, NULL; }

static OrtMemType default_memory(const OrtCustomOp *op, size_t index) {
  return (void)op, (void)index, OrtMemTypeDefault;
}

static int no_minimum(const OrtCustomOp *op) { return (void)op, 0; }

// Defines the callbacks that describe the inputs, or the outputs.
#define DEFINE_SIDE(side)                                                                         \
  static size_t side##_count(const OrtCustomOp *op) { return own(op)->side.count; }               \
  static ONNXTensorElementDataType side##_dtype(const OrtCustomOp *op, size_t index) {            \
    return own(op)->side.codes[index];                                                            \
  }                                                                                               \
  static OrtCustomOpInputOutputCharacteristic side##_arity(const OrtCustomOp *op, size_t index) { \
    const parameters *all = &own(op)->side;                                                       \
    return all->ends_in_list && index + 1 == all->count ? INPUT_OUTPUT_VARIADIC                   \
                                                        : INPUT_OUTPUT_REQUIRED;                  \
  }                                                                                               \
  static int side##_are_alike(const OrtCustomOp *op) {                                            \
    return own(op)->side.codes[side##_count(op) - 1] != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;  \
  }
DEFINE_SIDE(inputs)
DEFINE_SIDE(outputs)

static OrtCustomOpInputOutputCharacteristic input_characteristic(const OrtCustomOp *op,
                                                                 size_t index) {
  const OrtCustomOpInputOutputCharacteristic arity = inputs_arity(op, index);
  const bool is_optional =
      arity == INPUT_OUTPUT_REQUIRED && op_of(op)->schema->inputs[index]->flags & OD_ARG_OPTIONAL;
  return is_optional ? INPUT_OUTPUT_OPTIONAL : arity;
}

const OrtCustomOp custom_op_callbacks = {.version = ORT_API_VERSION,
                                         .GetName = name_of,
                                         .GetExecutionProviderType = default_provider,
                                         .GetInputType = inputs_dtype,
                                         .GetInputTypeCount = inputs_count,
                                         .GetOutputType = outputs_dtype,
                                         .GetOutputTypeCount = outputs_count,
                                         .KernelDestroy = destroy,
                                         .GetInputCharacteristic = input_characteristic,
                                         .GetOutputCharacteristic = outputs_arity,
                                         .GetInputMemoryType = default_memory,
                                         .GetVariadicInputMinArity = no_minimum,
                                         .GetVariadicInputHomogeneity = inputs_are_alike,
                                         .GetVariadicOutputMinArity = no_minimum,
                                         .GetVariadicOutputHomogeneity = outputs_are_alike,
                                         .CreateKernelV2 = create,
                                         .KernelComputeV2 = compute,
                                         .InferOutputShapeFn = infer};

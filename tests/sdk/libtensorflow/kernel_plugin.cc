// A kernel plugin for TensorFlow's C API. Several of its ops give a record of what the API told
// them, as text, in which a failure shows as '!' and its code.
#include <cstring>
#include <string>
#include <thread>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

// These are in kernels_experimental.h, which needs TensorFlow's C++ headers.
extern "C" void TF_GetInputByName(TF_OpKernelContext *, const char *, TF_Tensor **, TF_Status *);
extern "C" void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction *, const char *,
                                                           int64_t *, size_t, TF_Status *);

namespace {

struct Status {
  Status() = default;
  Status(const Status &) = delete;
  ~Status() { TF_DeleteStatus(value); }
  operator TF_Status *() const { return value; }
  TF_Status *value = TF_NewStatus();
};

struct Record {
  void Note(const std::string &value) {
    text += TF_GetCode(status) ? "!" + std::to_string(TF_GetCode(status)) + " " : value + " ";
    TF_SetStatus(status, TF_OK, "");
  }
  void Note(int64_t value) { Note(std::to_string(value)); }
  void Note(TF_StringView view) { Note(std::string(view.data, view.len)); }

  void Output(TF_OpKernelContext *context) {
    TF_Tensor *output = TF_AllocateOutput(context, 0, TF_STRING, nullptr, 0, 24, status);
    TF_TString_Copy(static_cast<TF_TString *>(TF_TensorData(output)), text.data(), text.size());
    TF_DeleteTensor(output);
  }

  Status status;
  std::string text;
};

int destroyed_after_failure;

void *CreateScale(TF_OpKernelConstruction *construction) {
  Status status;
  float factor;
  TF_OpKernelConstruction_GetAttrFloat(construction, "factor", &factor, status);
  if (factor >= 0) return new float(factor);
  TF_SetStatus(status, TF_Code(-factor), "a negative factor");
  TF_OpKernelConstruction_Failure(construction, status);
  return nullptr;
}

void DeleteScale(void *factor) {
  destroyed_after_failure += !factor;
  delete static_cast<float *>(factor);
}

template <typename T, int kOffset>
void Scale(void *factor, TF_OpKernelContext *context) {
  Status status;
  TF_Tensor *x;
  TF_GetInput(context, 0, &x, status);
  const int64_t count = TF_TensorElementCount(x);
  const T *source = static_cast<T *>(TF_TensorData(x));
  if (!count || !TF_TensorIsAligned(x)) {
    TF_SetStatus(status, TF_DATA_LOSS, "x is empty or not aligned");
    TF_OpKernelContext_Failure(context, status);
  } else {
    TF_Tensor *y = TF_AllocateOutput(context, 0, TF_ExpectedOutputDataType(context, 0), &count, 1,
                                     count * sizeof(T), status);
    for (int64_t i = 0; i < count; i++) {
      static_cast<T *>(TF_TensorData(y))[i] =
          source[i] * T(*static_cast<float *>(factor)) + kOffset;
    }
    TF_DeleteTensor(y);
  }
  TF_DeleteTensor(x);
}

// TensorFlow's `done` lasts only until this returns.
void ScaleLater(void *factor, TF_OpKernelContext *context, TF_AsyncOpKernelDoneCallback *done) {
  std::thread([=] {
    Scale<float, 1000>(factor, context);
    TF_RunAsyncOpKernelDoneCallback(done);
  }).join();
}

void ScaleShape(TF_ShapeInferenceContext *context, TF_Status *status) {
  TF_ShapeHandle *shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  TF_ShapeInferenceContextWithRank(context, shape, 1, shape, status);
  if (!TF_GetCode(status)) TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

// Gives the index of the input whose memory the output got, or -1, as its first element.
void Forward(void *, TF_OpKernelContext *context) {
  Status status;
  const int candidate = 0;
  const int64_t size = 2;
  int forwarded = 9;
  TF_Tensor *y =
      TF_ForwardInputOrAllocateOutput(context, &candidate, 1, 0, &size, 1, &forwarded, status);
  float *data = static_cast<float *>(TF_TensorData(y));
  data[0] = float(forwarded);
  if (forwarded < 0) data[1] = 0;
  TF_DeleteTensor(y);
}

void Count(void *calls, TF_OpKernelContext *context) {
  Status status;
  TF_Tensor *count = TF_AllocateTemp(context, TF_INT32, nullptr, 0, nullptr, status);
  *static_cast<int32_t *>(TF_TensorData(count)) = ++*static_cast<int32_t *>(calls);
  TF_SetOutput(context, 0, count, status);
  TF_DeleteTensor(count);
}

void ReadNumbers(TF_OpKernelConstruction *node, Record &record) {
  TF_Status *status = record.status;
  int32_t narrow[2] = {};
  int64_t wide[2] = {};
  float reals[2] = {};
  TF_Bool flags[2] = {};
  TF_DataType dtypes[2] = {TF_FLOAT, TF_FLOAT};
  for (const char *name : {"i", "f", "absent"}) {
    TF_OpKernelConstruction_GetAttrInt32(node, name, narrow, status);
    record.Note(narrow[0]);
  }
  TF_OpKernelConstruction_GetAttrInt64(node, "i", wide, status);
  record.Note(wide[0]);
  TF_OpKernelConstruction_GetAttrFloat(node, "f", reals, status);
  record.Note(std::to_string(reals[0]));
  TF_OpKernelConstruction_GetAttrBool(node, "b", flags, status);
  record.Note(flags[0]);
  TF_OpKernelConstruction_GetAttrType(node, "t", dtypes, status);
  record.Note(dtypes[0]);
  TF_OpKernelConstruction_GetAttrInt32List(node, "is", narrow, 2, status);
  record.Note(narrow[1]);
  TF_OpKernelConstruction_GetAttrInt64List(node, "is", wide, 2, status);
  record.Note(wide[1]);
  TF_OpKernelConstruction_GetAttrFloatList(node, "fs", reals, 2, status);
  record.Note(std::to_string(reals[1]));
  TF_OpKernelConstruction_GetAttrBoolList(node, "bs", flags, 2, status);
  record.Note(flags[1]);
  for (const char *name : {"ts", "is"}) {
    TF_OpKernelConstruction_GetAttrTypeList(node, name, dtypes, 2, status);
    record.Note(dtypes[1]);
  }
}

void ReadTheRest(TF_OpKernelConstruction *node, Record &record) {
  TF_Status *status = record.status;
  char storage[16] = "", *strings[2];
  size_t lengths[2];
  TF_OpKernelConstruction_GetAttrString(node, "s", storage, sizeof storage - 1, status);
  record.Note(storage);
  for (size_t room : {sizeof storage, size_t{1}}) {
    TF_OpKernelConstruction_GetAttrStringList(node, "ss", strings, lengths, 2, storage, room,
                                              status);
    record.Note(TF_GetCode(status) ? "" : std::string(strings[1], lengths[1]));
  }
  int64_t dims[2] = {};
  for (size_t rank : {2, 1}) {
    TF_OpKernelConstruction_GetAttrTensorShape(node, "shape", dims, rank, status);
    record.Note(dims[1]);
  }
  for (const char *name : {"i", "ss", "shapes", "absent"}) {
    int32_t items, total;
    TF_OpKernelConstruction_GetAttrSize(node, name, &items, &total, status);
    record.Note(std::to_string(items) + "/" + std::to_string(total));
  }
  record.Note(TF_OpKernelConstruction_HasAttr(node, "i", status));
  record.Note(TF_OpKernelConstruction_HasAttr(node, "absent", status));
}

void *ReadAttributes(TF_OpKernelConstruction *node) {
  Record *record = new Record;
  ReadNumbers(node, *record);
  record->text += "| ";
  ReadTheRest(node, *record);
  return record;
}

void *ReadObjects(TF_OpKernelConstruction *node) {
  Record *record = new Record;
  record->Note(TF_OpKernelConstruction_GetName(node));
  for (const char *name : {"one", "many", "f"}) {
    TF_Tensor *single = nullptr, *first = nullptr;
    TF_OpKernelConstruction_GetAttrTensor(node, name, &single, record->status);
    record->Note(single ? TF_TensorElementCount(single) : 0);
    TF_OpKernelConstruction_GetAttrTensorList(node, name, &first, 1, record->status);
    record->Note(first ? TF_TensorElementCount(first) : 0);
    TF_Buffer *function = TF_OpKernelConstruction_GetAttrFunction(node, name, record->status);
    record->Note(function
                     ? TF_StringView{static_cast<const char *>(function->data), function->length}
                     : TF_StringView{"", 0});
    TF_DeleteTensor(single);
    TF_DeleteTensor(first);
    TF_DeleteBuffer(function);
  }
  return record;
}

void OutputRecord(void *record, TF_OpKernelContext *context) {
  static_cast<Record *>(record)->Output(context);
}

void DeleteRecord(void *record) { delete static_cast<Record *>(record); }

// Its second output is its last input.
void ReadContext(void *, TF_OpKernelContext *context) {
  Record record;
  TF_Status *status = record.status;
  record.Note(TF_GetOpKernelName(context));
  record.Note(TF_GetDeviceName(context));
  record.Note(TF_GetDeviceId(context));
  record.Note(TF_NumInputs(context));
  record.Note(TF_NumOutputs(context));
  record.Note(TF_InputDatatype(context, 2));
  record.Note(TF_GetStream(context, status) != nullptr);
  for (int index : {0, 2, 3}) {
    record.Note(TF_IsHostMemoryInput(context, index, status));
    record.Note(TF_IsHostMemoryOutput(context, index, status));
  }
  TF_Tensor *last = nullptr;
  for (const char *name : {"absent", "values", "last"}) {
    TF_InputRange_Args range = {TF_InputRange_Args_STRUCT_SIZE, nullptr, 0, 0, status};
    TF_InputRange(context, name, &range);
    record.Note(std::to_string(range.start) + "-" + std::to_string(range.stop));
    TF_GetInputByName(context, name, &last, status);
    record.Note(last != nullptr);
  }
  TF_Tensor *other = nullptr;
  TF_GetInput(context, 3, &other, status);
  record.Note("");
  TF_SetOutput(context, 2, last, status);
  record.Note("");
  record.Note(TF_GetMutableOutput(context, 2, status) != nullptr);
  record.Note(TF_AllocateOutput(context, 2, TF_FLOAT, nullptr, 0, 4, status) != nullptr);
  TF_AllocatorAttributes sizeless = {0, true};
  record.Note(TF_AllocateTemp(context, TF_FLOAT, nullptr, 0, &sizeless, status) != nullptr);
  TF_SetOutput(context, 1, last, status);
  other = TF_GetMutableOutput(context, 1, status);
  record.Note(TF_TensorData(other) == TF_TensorData(last));
  TF_DeleteTensor(other);
  TF_DeleteTensor(last);
  record.Output(context);
}

// The outputs' shapes are x's without its first dim and with a 7, a scalar, and unknown. For int32
// it fails instead, and the message is the record.
void ReadShapes(TF_ShapeInferenceContext *context, TF_Status *status) {
  Record record;
  TF_ShapeHandle *x = TF_NewShapeHandle(), *made = TF_NewShapeHandle();
  TF_DimensionHandle *dim = TF_NewDimensionHandle();
  TF_DataType dtype = TF_FLOAT;
  record.Note(TF_ShapeInferenceContextNumInputs(context));
  for (int index : {1, 0}) {
    TF_ShapeInferenceContextGetInput(context, index, x, record.status);
    record.Note(TF_ShapeInferenceContextRank(context, x));
  }
  record.Note(TF_ShapeInferenceContextRankKnown(context, x));
  for (int64_t axis : {0, 1, -1}) {
    TF_ShapeInferenceContextDim(context, x, axis, dim);
    record.Note(TF_DimensionHandleValueKnown(dim) ? TF_DimensionHandleValue(dim) : -1);
  }
  for (int64_t rank : {2, 4}) {
    TF_ShapeInferenceContextWithRankAtLeast(context, x, rank, made, record.status);
    record.Note("ok");
    TF_ShapeInferenceContextWithRankAtMost(context, x, rank, made, record.status);
    record.Note("ok");
  }
  TF_ShapeInferenceContextSubshape(context, x, 2, 1, made, record.status);
  record.Note("ok");
  TF_ShapeInferenceContextSetOutput(context, 5, x, record.status);
  record.Note("ok");
  for (const char *name : {"absent", "T"}) {
    TF_ShapeInferenceContext_GetAttrType(context, name, &dtype, record.status);
    record.Note(dtype);
  }
  TF_ShapeHandle *seven = TF_ShapeInferenceContextVectorFromSize(context, 7);
  TF_ShapeHandle *scalar = TF_ShapeInferenceContextScalar(context);
  TF_ShapeInferenceContextSetUnknownShape(context, status);
  TF_ShapeInferenceContextSubshape(context, x, 1, INT64_MAX, made, status);
  TF_ShapeInferenceContextConcatenateShapes(context, made, seven, made, status);
  TF_ShapeInferenceContextSetOutput(context, 0, made, status);
  TF_ShapeInferenceContextSetOutput(context, 1, scalar, status);
  if (dtype == TF_INT32) TF_SetStatus(status, TF_INVALID_ARGUMENT, record.text.c_str());
  for (TF_ShapeHandle *shape : {x, made, seven, scalar}) TF_DeleteShapeHandle(shape);
  TF_DeleteDimensionHandle(dim);
}

using Specs = std::initializer_list<const char *>;

void Define(const char *name, Specs inputs, Specs attrs, Specs outputs,
            void (*infer)(TF_ShapeInferenceContext *,
                          TF_Status *) = TF_ShapeInferenceContextSetUnknownShape) {
  TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder(name);
  for (const char *spec : inputs) TF_OpDefinitionBuilderAddInput(builder, spec);
  for (const char *spec : attrs) TF_OpDefinitionBuilderAddAttr(builder, spec);
  for (const char *spec : outputs) TF_OpDefinitionBuilderAddOutput(builder, spec);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, infer);
  TF_OpDefinitionBuilderSetIsStateful(builder, strcmp(name, "Count") == 0);
  TF_OpDefinitionBuilderSetIsCommutative(builder, false);
  TF_OpDefinitionBuilderSetIsAggregate(builder, false);
  TF_OpDefinitionBuilderSetAllowsUninitializedInput(builder, false);
  TF_OpDefinitionBuilderDeprecated(builder, INT32_MAX, "not for a long time");
  TF_RegisterOpDefinition(builder, Status());
}

void Register(TF_KernelBuilder *builder) { TF_RegisterKernelBuilder("kernel", builder, Status()); }

void RegisterScale(TF_KernelBuilder *builder, TF_DataType dtype, int priority = 0,
                   const char *label = "") {
  TF_KernelBuilder_TypeConstraint(builder, "T", dtype, Status());
  TF_KernelBuilder_Priority(builder, priority);
  TF_KernelBuilder_Label(builder, label);
  Register(builder);
}

TF_KernelBuilder *ScaleKernel(void (*compute)(void *, TF_OpKernelContext *),
                              const char *device = "CPU") {
  return TF_NewKernelBuilder("Scale", device, CreateScale, compute, DeleteScale);
}

}  // namespace

extern "C" int DestroyedAfterFailure() { return destroyed_after_failure; }

void TF_InitKernel() {
  // A kernel may come before its op.
  RegisterScale(ScaleKernel(Scale<float, 500>), TF_FLOAT);
  Define("Scale", {"x: T"}, {"T: {float, int32, double, qint8}", "factor: float = 2"}, {"y: T"},
         ScaleShape);
  RegisterScale(ScaleKernel(Scale<float, 0>), TF_FLOAT, 1);
  RegisterScale(ScaleKernel(Scale<float, 900>, "GPU"), TF_FLOAT, 9);
  RegisterScale(ScaleKernel(Scale<int32_t, 0>), TF_INT32);
  RegisterScale(ScaleKernel(Scale<int8_t, 0>), TF_QINT8);
  RegisterScale(TF_NewAsyncKernelBuilder("Scale", "CPU", CreateScale, ScaleLater, DeleteScale),
                TF_FLOAT, 0, "later");
  TF_DeleteKernelBuilder(ScaleKernel(Scale<float, 0>));
  TF_DeleteOpDefinitionBuilder(TF_NewOpDefinitionBuilder("Abandoned"));

  Define("Forward", {"x: float"}, {}, {"y: float"});
  Register(TF_NewKernelBuilder("Forward", "CPU", nullptr, Forward, nullptr));
  Define("Count", {}, {}, {"calls: int32"});
  Register(TF_NewKernelBuilder(
      "Count", "CPU", [](TF_OpKernelConstruction *) -> void * { return new int32_t(0); }, Count,
      [](void *calls) { delete static_cast<int32_t *>(calls); }));
  Define("SetsNothing", {}, {}, {"y: float"});
  Register(TF_NewKernelBuilder(
      "SetsNothing", "CPU", nullptr, [](void *, TF_OpKernelContext *) {}, nullptr));
  Define("ReadAttributes", {},
         {"i: int >= -5 = -3", "f: float = 1.5e-1", "b: bool = true", "t: numbertype = DT_HALF",
          "is: list(int) >= 2 = [4, 5]", "fs: list(float) = [1, 2.5]",
          "bs: list(bool) = [true, false]", "ts: list({int64, bool}) = [DT_INT64, DT_BOOL]",
          "s: {'it\\'s', \"plain\"} = 'it\\'s'", "ss: list(string) = ['a', \"b\\x63\"]",
          "shape: shape = { dim { size: 2 } dim { size: 6 } }",
          "shapes: list(shape) = [{ dim { size: -1 } }, { unknown_rank: true }, {}]"},
         {"record: string"});
  Register(
      TF_NewKernelBuilder("ReadAttributes", "CPU", ReadAttributes, OutputRecord, DeleteRecord));
  Define("ReadObjects", {}, {"one: tensor", "many: list(tensor)", "f: func"}, {"record: string"});
  Register(TF_NewKernelBuilder("ReadObjects", "CPU", ReadObjects, OutputRecord, DeleteRecord));
  Define("ReadContext", {"values: N * float", "last: T"}, {"N: int", "T: type"},
         {"record: string", "same: T"});
  TF_KernelBuilder *reader =
      TF_NewKernelBuilder("ReadContext", "CPU", nullptr, ReadContext, nullptr);
  TF_KernelBuilder_HostMemory(reader, "values");
  Register(reader);
  Define("ReadShapes", {"x: T"}, {"T: realnumbertype"}, {"a: T", "b: T", "c: T"}, ReadShapes);
}

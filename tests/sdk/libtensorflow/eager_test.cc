// Statuses, buffers, tensors, devices, and running ops one at a time.
#include <cerrno>
#include <thread>

#include "tests/sdk/libtensorflow/support.h"

namespace tftest {
namespace {

using Values = ApiTest;
using Eager = ApiTest;
using OpdockOnlyEager = ApiTest;

void CountRelease(void *, size_t, void *count) { ++*static_cast<int *>(count); }

TEST_F(Values, AStatusHoldsACodeAMessageAndPayloads) {
  std::string seen;
  const auto visit = [](const char *key, const char *value, void *text) {
    static_cast<std::string *>(text)->append(key).append("=").append(value);
  };
  EXPECT_STREQ(TF_Message(status_), "");
  TF_SetPayload(status_, "ignored", "on success");
  TF_SetStatus(status_, TF_ABORTED, "why");
  TF_SetPayload(status_, "key", "old");
  TF_SetPayload(status_, "key", "new");
  TF_ForEachPayload(status_, visit, &seen);
  EXPECT_STREQ(TF_Message(status_), "why");
  EXPECT_CODE(TF_ABORTED);
  TF_ForEachPayload(status_, visit, &seen);
  EXPECT_EQ(seen, "key=new");
  TF_DeleteStatus(nullptr);
  EXPECT_EQ(std::string(TF_Version(), 6), "2.19.1");
}

TEST_F(Values, AnErrnoBecomesACode) {
  std::string codes;
  for (int number = 0; number < 134; number++) {
    TF_SetStatusFromIOError(status_, number, "reading");
    codes += char('a' + TF_GetCode(status_));
  }
  EXPECT_EQ(codes,
            "ahffocfdcjjoihdjjgmfjjdiidjlidhijdlkdomjccccccccccccccccccccdieioccoccccccclccccccccdc"
            "ciddcddmmmmmjgoooooijjjceooogckccccciccbcccccccc");
  TF_SetStatusFromIOError(status_, ENOENT, "reading");
  EXPECT_STREQ(TF_Message(status_), "reading; No such file or directory");
}

TEST_F(Values, ABufferCopiesOrReleasesItsBytes) {
  EXPECT_EQ(TextOf(TF_GetBuffer(Buffer("abc"))), "abc");
  static size_t released;
  TF_Buffer *buffer = TF_NewBuffer();
  EXPECT_EQ(buffer->data, nullptr);
  *buffer = {"four", 4, [](void *, size_t length) { released = length; }};
  TF_DeleteBuffer(buffer);
  TF_DeleteBuffer(nullptr);
  EXPECT_EQ(released, 4u);
}

TEST_F(Values, EachDtypeHasItsSize) {
  std::string sizes;
  for (int dtype = 1; dtype <= TF_UINT4; dtype++) {
    sizes += std::to_string(TF_DataTypeSize(TF_DataType(dtype))) + " ";
  }
  EXPECT_EQ(sizes, "4 8 4 1 2 1 0 8 8 1 1 1 4 2 2 2 2 16 2 0 0 4 8 1 1 1 1 1 1 1 ");
}

TEST_F(Values, AlignedDataIsBorrowedUntilItsLastUse) {
  alignas(64) float data[] = {1, 2, 3};
  const int64_t size = 3;
  int releases = 0;
  TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, &size, 1, data, sizeof data, CountRelease, &releases);
  EXPECT_EQ(TF_TensorData(tensor), data);
  EXPECT_EQ(TF_TensorMaybeMove(tensor), nullptr);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status_);
  TF_DeleteTensor(tensor);
  EXPECT_EQ(releases, 0);
  TFE_DeleteTensorHandle(handle);
  EXPECT_EQ(releases, 1);
}

TEST_F(Values, OtherDataIsCopiedAndAShortBufferIsRefused) {
  alignas(64) float data[] = {1, 2, 3};
  const int64_t size = 2;
  int releases = 0;
  TF_Tensor *copy = Own(TF_NewTensor(TF_FLOAT, &size, 1, data + 1, 8, CountRelease, &releases));
  EXPECT_EQ(releases, 1);
  EXPECT_EQ(Elements<float>(copy), (Floats{2, 3}));
  EXPECT_TRUE(TF_TensorIsAligned(copy));
  EXPECT_EQ(TF_TensorDefaultAlignment(), 64u);
  EXPECT_EQ(TF_NewTensor(TF_FLOAT, &size, 1, data, 7, CountRelease, &releases), nullptr);
  EXPECT_EQ(TF_NewTensor(TF_FLOAT, &size, 1, data + 1, 7, CountRelease, &releases), nullptr);
  EXPECT_EQ(releases, 3);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, &size, 1, 7), nullptr);
  TF_DeleteTensor(nullptr);
}

TEST_F(Values, ATensorIsDescribedReshapedAndBitcast) {
  TF_Tensor *tensor = Tensor({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(TF_TensorMaybeMove(tensor), tensor);
  EXPECT_EQ(TF_TensorByteSize(tensor), 24u);
  const int64_t dims[] = {3, 2, 4};
  TF_SetShape(tensor, dims, 2);
  EXPECT_EQ(TF_NumDims(tensor), 2);
  EXPECT_EQ(TF_Dim(tensor, 0), 3);
  TF_Tensor *bytes = Int(0);
  TF_TensorBitcastFrom(tensor, TF_UINT8, bytes, dims, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_TensorBitcastFrom(tensor, TF_STRING, bytes, dims, 0, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_TensorBitcastFrom(tensor, TF_UINT8, bytes, dims, 3, status_);
  ASSERT_OK();
  EXPECT_EQ(TF_TensorType(bytes), TF_UINT8);
  EXPECT_EQ(TF_TensorElementCount(bytes), 24);
  EXPECT_EQ(TF_TensorData(bytes), TF_TensorData(tensor));
  EXPECT_EQ(TF_TensorMaybeMove(tensor), nullptr);
}

TEST_F(Values, ATensorIsReadFromAProto) {
  TF_Tensor *tensor = Vector({0});
  TF_TensorFromProto(Buffer(Number(1, TF_INT32) + Bytes(2, ShapeProto({3})) + Number(7, 9)), tensor,
                     status_);
  ASSERT_OK();
  EXPECT_EQ(Elements<int32_t>(tensor), (std::vector<int32_t>{9, 9, 9}));
  TF_TensorFromProto(Buffer(kDamagedProto), tensor, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Values, StringsHaveTheLayoutThatProgramsInline) {
  TF_TString string;
  TF_StringInit(&string);
  for (size_t size : {0, 22, 23, 32, 1000}) {
    const std::string text(size, 'x');
    TF_StringCopy(&string, text.data(), size);
    EXPECT_EQ(TF_StringGetType(&string), size < 23 ? TF_TSTR_SMALL : TF_TSTR_LARGE);
    EXPECT_EQ(TF_StringGetCapacity(&string), size < 23 ? 22 : size | 15);
    EXPECT_EQ(std::string(TF_TString_GetDataPointer(&string), TF_TString_GetSize(&string)), text);
  }
  TF_TString_AppendN(&string, "inlined", 7);
  EXPECT_EQ(TF_StringGetSize(&string), 1007u);
  const char *lent = "a view";
  TF_StringAssignView(&string, lent, 6);
  EXPECT_EQ(TF_StringGetType(&string), TF_TSTR_VIEW);
  EXPECT_EQ(TF_StringGetDataPointer(&string), lent);
  TF_StringDealloc(&string);
}

TEST_F(Eager, TheCpuIsTheFirstDevice) {
  for (TF_DeviceList *list :
       {TFE_ContextListDevices(Context(), status_), TF_SessionListDevices(Session(), status_)}) {
    EXPECT_STREQ(TF_DeviceListName(list, 0, status_), kCpu);
    EXPECT_STREQ(TF_DeviceListType(list, 0, status_), "CPU");
    EXPECT_GT(TF_DeviceListMemoryBytes(list, 0, status_), 0);
    EXPECT_NE(TF_DeviceListIncarnation(list, 0, status_), 0u);
    const int count = TF_DeviceListCount(list);
    EXPECT_EQ(TF_DeviceListName(list, count, status_), nullptr);
    EXPECT_EQ(TF_DeviceListType(list, -1, status_), nullptr);
    EXPECT_EQ(TF_DeviceListMemoryBytes(list, count, status_), -1);
    EXPECT_EQ(TF_DeviceListIncarnation(list, count, status_), 0u);
    EXPECT_CODE(TF_INVALID_ARGUMENT);
    TF_DeleteDeviceList(list);
  }
}

TEST_F(Eager, AContextTakesOptionsAndAThreadItsOwnPolicy) {
  EXPECT_EQ(TFE_ContextGetDevicePlacementPolicy(Context()), TFE_DEVICE_PLACEMENT_SILENT);
  context_ = NewContext([&](TFE_ContextOptions *options) {
    TFE_ContextOptionsSetConfig(options, kDamagedProto, 2, status_);
    EXPECT_CODE(TF_INVALID_ARGUMENT);
    TFE_ContextOptionsSetConfig(options, Number(2, 1).data(), 2, status_);
    TFE_ContextOptionsSetAsync(options, true);
    TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_EXPLICIT);
  });
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context_, TFE_DEVICE_PLACEMENT_WARN);
  EXPECT_EQ(TFE_ContextGetDevicePlacementPolicy(context_), TFE_DEVICE_PLACEMENT_WARN);
  std::thread([&] {
    EXPECT_EQ(TFE_ContextGetDevicePlacementPolicy(context_), TFE_DEVICE_PLACEMENT_EXPLICIT);
  }).join();
  EXPECT_EQ(Result(Op("Neg", {Handle(Vector({1}))})), Floats{-1});
  TFE_ContextClearCaches(context_);
  EXPECT_EQ(Result(Op("Neg", {Handle(Vector({2}))})), Floats{-2});
}

TEST_F(Eager, AHandleIsDescribedSharedAndCopied) {
  TF_Tensor *tensor = Tensor({1, 2, 3, 4, 5, 6}, {2, 3});
  TFE_TensorHandle *handle = Own(TFE_TensorHandleCopySharingTensor(Handle(tensor), status_));
  EXPECT_EQ(TFE_TensorHandleDataType(handle), TF_FLOAT);
  EXPECT_EQ(TFE_TensorHandleNumDims(handle, status_), 2);
  EXPECT_EQ(TFE_TensorHandleDim(handle, 1, status_), 3);
  EXPECT_EQ(TFE_TensorHandleNumElements(handle, status_), 6);
  EXPECT_STREQ(TFE_TensorHandleDeviceName(handle, status_), kCpu);
  EXPECT_STREQ(TFE_TensorHandleBackingDeviceName(handle, status_), kCpu);
  EXPECT_STREQ(TFE_TensorHandleDeviceType(handle, status_), "CPU");
  EXPECT_EQ(TFE_TensorHandleDeviceID(handle, status_), 0);
  EXPECT_EQ(TF_TensorData(Resolve(handle)), TF_TensorData(tensor));
  for (const char *device : {kCpu, "CPU:0", "/device:CPU:0"}) {
    EXPECT_EQ(FloatsOf(Own(TFE_TensorHandleCopyToDevice(handle, context_, device, status_))),
              Elements<float>(tensor));
  }
  for (const char *device : {"/device:CPU:7", "/device:ABSENT:0", "nonsense"}) {
    EXPECT_EQ(TFE_TensorHandleCopyToDevice(handle, context_, device, status_), nullptr);
    EXPECT_CODE(TF_INVALID_ARGUMENT) << device;
  }
}

TEST_F(Eager, ANullHandleIsRefused) {
  EXPECT_EQ(TFE_TensorHandleNumDims(nullptr, status_), -1);
  EXPECT_EQ(TFE_TensorHandleDim(nullptr, 0, status_), -1);
  EXPECT_EQ(TFE_TensorHandleNumElements(nullptr, status_), -1);
  EXPECT_EQ(TFE_TensorHandleDeviceName(nullptr, status_), nullptr);
  EXPECT_EQ(TFE_TensorHandleBackingDeviceName(nullptr, status_), nullptr);
  EXPECT_EQ(TFE_TensorHandleDeviceType(nullptr, status_), nullptr);
  EXPECT_EQ(TFE_TensorHandleDeviceID(nullptr, status_), -1);
  EXPECT_EQ(TFE_TensorHandleCopySharingTensor(nullptr, status_), nullptr);
  EXPECT_EQ(TFE_TensorHandleCopyToDevice(nullptr, Context(), kCpu, status_), nullptr);
  EXPECT_EQ(TFE_TensorHandleResolve(nullptr, status_), nullptr);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TFE_DeleteTensorHandle(nullptr);
}

TEST_F(Eager, AnOpIsDescribedReusedAndReset) {
  TFE_TensorHandle *x = Handle(Vector({1, 2})), *y = Handle(Vector({10, 20}));
  TFE_Op *op = Op("AddV2", {x, y});
  EXPECT_STREQ(TFE_OpGetName(op, status_), "AddV2");
  EXPECT_EQ(TFE_OpGetContext(op, status_), context_);
  EXPECT_STREQ(TFE_OpGetDevice(op, status_), "");
  EXPECT_EQ(TFE_OpGetFlatInputCount(op, status_), 2);
  EXPECT_EQ(TFE_OpGetFlatInput(op, 1, status_), y);
  EXPECT_EQ(Result(op), (Floats{11, 22}));
  EXPECT_EQ(TFE_OpGetFlatInputCount(op, status_), 0);
  for (int i = 0; i < 2; i++) TFE_OpAddInput(op, y, status_);
  EXPECT_EQ(Result(op), (Floats{20, 40}));
  TFE_OpReset(op, "Neg", kCpu, status_);
  EXPECT_STREQ(TFE_OpGetDevice(op, status_), kCpu);
  TFE_OpAddInput(op, Handle(Int(5)), status_);
  EXPECT_EQ(Elements<int32_t>(Resolve(Execute(op)[0])), std::vector<int32_t>{-5});
  TFE_OpReset(op, "NoSuchOp", nullptr, status_);
  EXPECT_CODE(TF_NOT_FOUND);
  TFE_OpReset(nullptr, "Neg", nullptr, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Eager, AnOpRunsOnTheDeviceThatItNames) {
  TFE_Op *op = Op("Neg", {Handle(Vector({1}))});
  TFE_OpSetDevice(op, "/no good", status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TFE_OpSetDevice(op, "/cpu:0", status_);
  EXPECT_STREQ(TFE_OpGetDevice(op, status_), "/device:CPU:0");
  EXPECT_EQ(Result(op), Floats{-1});
  op = Op("Neg", {Handle(Vector({1}))});
  TFE_OpSetDevice(op, "/device:ABSENT:0", status_);
  ASSERT_OK();
  Execute(op);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  context_ = NewContext([&](TFE_ContextOptions *options) {
    TFE_ContextOptionsSetConfig(options, Number(7, true).data(), 2, status_);
  });
  op = Op("Neg", {Handle(Vector({1}))});
  TFE_OpSetDevice(op, "/device:ABSENT:0", status_);
  EXPECT_EQ(Result(op), Floats{-1});
}

TEST_F(Eager, EachMistakeHasItsCode) {
  TFE_TensorHandle *x = Handle(Vector({1, 2}));
  EXPECT_EQ(Op("NoSuchOp"), nullptr);
  EXPECT_CODE(TF_NOT_FOUND);
  Execute(Op("Cast", {x}));
  EXPECT_CODE(TF_NOT_FOUND) << "a missing attribute";
  Execute(Op("Sqrt", {Handle(Int(4))}));
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "a dtype that is not allowed";
  Execute(Op("AddV2", {x, Handle(Int(1))}));
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "two dtypes";
  Execute(Op("AddV2", {x, Handle(Vector({1, 2, 3}))}));
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "two shapes";
  Execute(Op("AddV2", {x}));
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "too few inputs";
  int room = 0;
  TFE_Execute(Op("Neg", {x}), nullptr, &room, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "no room";
  TFE_Op *op = Op("LeakyRelu", {x});
  TFE_OpSetAttrInt(op, "alpha", 1);
  Execute(op);
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "an attribute of the wrong kind";
}

TEST_F(Eager, TheFirstValueOfAnAttributeCountsAndAnUnknownOneIsIgnored) {
  TFE_Op *op = Op("LeakyRelu", {Handle(Vector({-8}))});
  TFE_OpSetAttrFloat(op, "alpha", 0.5F);
  TFE_OpSetAttrFloat(op, "alpha", 0.25F);
  TFE_OpSetAttrInt(op, "from_a_newer_producer", 1);
  EXPECT_EQ(Result(op), Floats{-4});
}

TEST_F(Eager, AttributesAreDescribed) {
  unsigned char is_list = 2;
  EXPECT_EQ(TFE_OpGetAttrType(Op("MatMul"), "transpose_a", &is_list, status_), TF_ATTR_BOOL);
  EXPECT_EQ(is_list, 0);
  EXPECT_EQ(TFE_OpNameGetAttrType(context_, "Conv2D", "strides", &is_list, status_), TF_ATTR_INT);
  EXPECT_EQ(is_list, 1);
  TFE_OpGetAttrType(Op("MatMul"), "absent", &is_list, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TFE_OpNameGetAttrType(context_, "NoSuchOp", "T", &is_list, status_);
  EXPECT_CODE(TF_NOT_FOUND);
}

TEST_F(Eager, ListsGiveTheirLengthsAndDtypes) {
  std::vector<TFE_TensorHandle *> parts(9, Handle(Vector({7})));
  TFE_Op *op = Op("ConcatV2");
  EXPECT_EQ(TFE_OpGetInputLength(op, "values", status_), -1);
  EXPECT_CODE(TF_NOT_FOUND);
  TFE_OpAddInputList(op, parts.data(), 9, status_);
  TFE_OpAddInput(op, Handle(Int(0)), status_);
  EXPECT_EQ(TFE_OpGetInputLength(op, "values", status_), 9);
  EXPECT_EQ(TFE_OpGetInputLength(op, "axis", status_), 1);
  EXPECT_EQ(TFE_OpGetOutputLength(op, "absent", status_), -1);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  EXPECT_EQ(Result(op), Floats(9, 7));

  const Strings words = {"", "short", std::string(100, 'x'), std::string("a\0b", 3)};
  parts = {Handle(Vector({1})), Handle(StringTensor(words))};
  op = Op("IdentityN");
  TFE_OpAddInputList(op, parts.data(), 2, status_);
  EXPECT_EQ(TFE_OpGetOutputLength(op, "output", status_), 2);
  EXPECT_EQ(StringsOf(Resolve(Execute(op)[1])), words);

  op = Op("AddN", {parts[0], parts[0], parts[0]});
  TFE_OpSetAttrInt(op, "N", 3);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  EXPECT_EQ(Result(op), Floats{3});
  TFE_OpAddInputList(Op("Neg"), parts.data(), 1, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Eager, AConstantCopiesItsTensor) {
  TF_Tensor *value = Vector({1, 2});
  TFE_Op *op = Op("Const");
  TFE_OpSetAttrTensor(op, "value", value, status_);
  TFE_OpSetAttrValueProto(op, "dtype", kDamagedProto, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TFE_OpSetAttrValueProto(op, "dtype", Number(6, TF_FLOAT).data(), 2, status_);
  *static_cast<float *>(TF_TensorData(value)) = 9;
  EXPECT_EQ(Result(op), (Floats{1, 2}));
  const Dims dims(255, 1);
  const int64_t *list = dims.data();
  const int rank = 255;
  TFE_OpSetAttrShape(Op("Placeholder"), "shape", list, rank, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TFE_OpSetAttrShapeList(Op("If"), "output_shapes", &list, &rank, 1, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Eager, ANamedVariableBelongsToItsContext) {
  const auto variable = [&] {
    TFE_Op *op = Op("VarHandleOp");
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    TFE_OpSetAttrShape(op, "shape", nullptr, -1, status_);
    TFE_OpSetAttrString(op, "shared_name", "v", 1);
    return Execute(op)[0];
  };
  const auto read = [&] {
    TFE_Op *op = Op("ReadVariableOp", {variable()});
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    return Result(op);
  };
  Execute(Op("AssignVariableOp", {variable(), Handle(Vector({1, 2}))}));
  Execute(Op("AssignAddVariableOp", {variable(), Handle(Vector({10, 10}))}));
  EXPECT_EQ(read(), (Floats{11, 12}));
  context_ = NewContext();
  read();
  EXPECT_CODE(TF_FAILED_PRECONDITION);
}

TEST_F(Eager, FunctionsAreCalledByNameAndThroughAttributes) {
  const std::string negate = UnaryFunction("Negate", "Neg"), other = UnaryFunction("Negate", "Abs");
  const std::string square = UnaryFunction("Squared", "Square");
  TFE_TensorHandle *x = Handle(Vector({3}));
  TFE_ContextAddFunctionDef(context_, kDamagedProto, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TFE_ContextAddFunctionDef(context_, negate.data(), negate.size(), status_);
  TFE_ContextAddFunctionDef(context_, other.data(), other.size(), status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_Function *function = TF_FunctionImportFunctionDef(square.data(), square.size(), status_);
  TFE_ContextAddFunction(context_, function, status_);
  TF_DeleteFunction(function);
  for (int i = 0; i < 2; i++) EXPECT_EQ(Result(Op("Negate", {x})), Floats{-3});

  const TF_DataType dtype = TF_FLOAT;
  const auto branching = [&](const char *name, TF_Tensor *choice) {
    TFE_Op *op = Op(name, {Handle(choice)});
    TFE_OpAddInputList(op, &x, 1, status_);
    TFE_OpSetAttrTypeList(op, "Tout", &dtype, 1);
    return op;
  };
  TFE_Op *op = branching("If", Int(0));
  TFE_OpSetAttrFunction(op, "then_branch", Op("Negate"));
  TFE_OpSetAttrFunctionName(op, "else_branch", "Squared", 7);
  EXPECT_EQ(Result(op), Floats{9});
  op = branching("Case", Int(1));
  const TFE_Op *branches[] = {Op("Squared"), Op("Negate")};
  TFE_OpSetAttrFunctionList(op, "branches", branches, 2);
  EXPECT_EQ(Result(op), Floats{-3});

  EXPECT_TRUE(TFE_ContextHasFunction(context_, "Squared"));
  TFE_ContextRemoveFunction(context_, "Squared", status_);
  EXPECT_FALSE(TFE_ContextHasFunction(context_, "Squared"));
  TFE_ContextRemoveFunction(context_, "Squared", status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Eager, ATensorListHoldsElements) {
  const int32_t shape = 1;
  TFE_TensorHandle *element_shape = Handle(Tensor(TF_INT32, {1}, &shape, 4));
  TFE_TensorHandle *list =
      Execute(Op("TensorListFromTensor", {Handle(Tensor({4, 5}, {2, 1})), element_shape}))[0];
  TFE_Op *op = Op("TensorListGetItem", {Handle(Resolve(list)), Handle(Int(1)), element_shape});
  TFE_OpSetAttrType(op, "element_dtype", TF_FLOAT);
  EXPECT_EQ(Result(op), Floats{5});
}

TEST_F(OpdockOnlyEager, TensorsAndOpsGoToAnotherDevice) {
  EXPECT_TRUE(Contains(TF_Version(), "opdock"));
  const char *vulkan = "/job:localhost/replica:0/task:0/device:VULKAN:0";
  TF_DeviceList *list = TFE_ContextListDevices(Context(), status_);
  EXPECT_STREQ(TF_DeviceListName(list, TF_DeviceListCount(list) - 1, status_), vulkan);
  TF_DeleteDeviceList(list);
  TFE_TensorHandle *host = Handle(Vector({1, 2}));
  TFE_TensorHandle *moved = Own(TFE_TensorHandleCopyToDevice(host, context_, "VULKAN:0", status_));
  ASSERT_OK();
  TFE_TensorHandle *sum = Execute(Op("AddV2", {host, moved}))[0];
  EXPECT_STREQ(TFE_TensorHandleDeviceName(sum, status_), vulkan);
  EXPECT_EQ(FloatsOf(Own(TFE_TensorHandleCopyToDevice(sum, context_, kCpu, status_))),
            (Floats{2, 4}));
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context_, TFE_DEVICE_PLACEMENT_EXPLICIT);
  EXPECT_EQ(Result(Op("Sum", {moved, Handle(Int(0))})), Floats{3});
  Execute(Op("AddV2", {host, moved}));
  EXPECT_CODE(TF_INVALID_ARGUMENT);

  TF_Output x = Placeholder("x");
  TF_OperationDescription *negation = Describe("Neg", "y", {x});
  TF_SetDevice(negation, vulkan);
  EXPECT_EQ(Run(Finish(negation), {x}, {Vector({1, 2})}), (Floats{-1, -2}));
}

// TensorFlow aborts or reads out of bounds on these.
TEST_F(OpdockOnlyEager, NonsenseIsRefused) {
  const int64_t dims[] = {INT64_MAX, 4, -1};
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, dims, 2, 16), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, dims + 2, 1, 16), nullptr);
  TF_Tensor *tensor = Vector({1});
  TF_SetShape(tensor, dims + 1, 1);
  EXPECT_EQ(TF_TensorElementCount(tensor), 1);
  EXPECT_EQ(TFE_TensorHandleDim(Handle(tensor), 1, status_), -1);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  for (TF_DataType dtype : {TF_STRING, TF_QINT8, TF_RESOURCE}) {
    EXPECT_EQ(Handle(Own(TF_AllocateTensor(dtype, dims + 1, 1, 8))), nullptr);
    EXPECT_CODE(TF_INVALID_ARGUMENT);
  }
  TFE_Op *op = Op("Squeeze", {nullptr});
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  EXPECT_EQ(TFE_OpGetFlatInput(op, 0, status_), nullptr);
  EXPECT_CODE(TF_OUT_OF_RANGE);
  TFE_OpAddInput(op, Handle(tensor), status_);
  TFE_OpSetAttrIntList(op, "squeeze_dims", dims, -1);
  Execute(op);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(OpdockOnlyEager, NoFloatOpensAnEventWriter) {
  TF_TString folder;
  TF_StringInit(&folder);
  TF_StringAssignView(&folder, "/dev/null/logs", 14);
  TF_Tensor *path = Tensor(TF_STRING, {}, &folder, sizeof folder);
  TFE_Op *op = Op("OpenEventWriter", {Handle(path)});
  TFE_OpSetAttrFloat(op, "host_key", float(1 + 0x1p-40));
  Execute(op);
  EXPECT_CODE(TF_PERMISSION_DENIED);
  TF_OperationDescription *opening = Describe("OpenEventWriter", "open", {Const("path", path)});
  TF_SetAttrFloat(opening, "host_key", float(1 + 0x1p-40));
  const TF_Output opened = Finish(opening);
  if (opened.oper) Fetch(opened);
  EXPECT_CODE(TF_PERMISSION_DENIED);
}

}  // namespace
}  // namespace tftest

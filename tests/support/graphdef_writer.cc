#include "tests/support/graphdef_writer.h"

#include "opdock/sdk/proto_fields.h"

namespace odtest {

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string NumberField(int field, int64_t value) { return Varint(field << 3) + Varint(value); }

std::string FloatField(int field, float value) {
  return Varint(field << 3 | 5) + BytesOf<float>({value});
}

std::string BytesField(int field, const std::string &bytes) {
  return Varint(field << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string ShapeProto(const Dims &dims) {
  std::string shape;
  for (int64_t dim : dims) shape += BytesField(OD_PB_SHAPE_DIM, NumberField(OD_PB_DIM_SIZE, dim));
  return shape;
}

std::string IntAttr(int64_t value) { return NumberField(OD_PB_ATTR_VALUE_I, value); }
std::string FloatAttr(float value) { return FloatField(OD_PB_ATTR_VALUE_F, value); }
std::string BoolAttr(bool value) { return NumberField(OD_PB_ATTR_VALUE_B, value); }
std::string StringAttr(const std::string &value) { return BytesField(OD_PB_ATTR_VALUE_S, value); }
std::string TypeAttr(od_dtype dtype) { return NumberField(OD_PB_ATTR_VALUE_TYPE, dtype); }
std::string ShapeAttr(const Dims &dims) {
  return BytesField(OD_PB_ATTR_VALUE_SHAPE, ShapeProto(dims));
}

std::string IntsAttr(const Dims &values) {
  std::string packed;
  for (int64_t value : values) packed += Varint(value);
  return BytesField(OD_PB_ATTR_VALUE_LIST, BytesField(OD_PB_LIST_VALUE_I, packed));
}

std::string TensorAttr(const Tensor &tensor) {
  std::string proto = NumberField(OD_PB_TENSOR_DTYPE, tensor->dtype) +
                      BytesField(OD_PB_TENSOR_TENSOR_SHAPE, ShapeProto(DimsOf(tensor)));
  if (tensor->dtype == OD_STRING) {
    for (const std::string &value : StringValues(tensor))
      proto += BytesField(OD_PB_TENSOR_STRING_VAL, value);
  } else {
    proto += BytesField(OD_PB_TENSOR_TENSOR_CONTENT, BytesOf(Values<char>(tensor)));
  }
  return BytesField(OD_PB_ATTR_VALUE_TENSOR, proto);
}

std::string NodeDef(const std::string &name, const std::string &op,
                    const std::vector<std::string> &inputs,
                    const std::map<std::string, std::string> &attrs) {
  std::string node = BytesField(OD_PB_NODE_DEF_NAME, name) + BytesField(OD_PB_NODE_DEF_OP, op);
  for (const std::string &input : inputs) node += BytesField(OD_PB_NODE_DEF_INPUT, input);
  for (const auto &[key, value] : attrs) {
    node += BytesField(OD_PB_NODE_DEF_ATTR, BytesField(OD_PB_MAP_ENTRY_KEY, key) +
                                                BytesField(OD_PB_MAP_ENTRY_VALUE, value));
  }
  return BytesField(OD_PB_GRAPH_DEF_NODE, node);
}

std::string PlaceholderDef(const std::string &name, od_dtype dtype, const Dims &dims) {
  return NodeDef(name, "Placeholder", {}, {{"dtype", TypeAttr(dtype)}, {"shape", ShapeAttr(dims)}});
}

std::string ConstDef(const std::string &name, const Tensor &value) {
  return NodeDef(name, "Const", {},
                 {{"dtype", TypeAttr(value->dtype)}, {"value", TensorAttr(value)}});
}

std::string NpyFile(const std::string &dictionary, const std::string &data, int version) {
  const std::string header = dictionary + "\n";
  const std::string length = BytesOf<uint32_t>({static_cast<uint32_t>(header.size())});
  return std::string("\x93NUMPY") + static_cast<char>(version) + '\0' +
         length.substr(0, version == 1 ? 2 : 4) + header + data;
}

}  // namespace odtest

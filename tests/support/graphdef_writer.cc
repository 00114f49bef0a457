#include "tests/support/graphdef_writer.h"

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
  for (int64_t dim : dims) shape += BytesField(2, NumberField(1, dim));
  return shape;
}

std::string IntAttr(int64_t value) { return NumberField(3, value); }
std::string FloatAttr(float value) { return FloatField(4, value); }
std::string BoolAttr(bool value) { return NumberField(5, value); }
std::string StringAttr(const std::string &value) { return BytesField(2, value); }
std::string TypeAttr(od_dtype dtype) { return NumberField(6, dtype); }
std::string ShapeAttr(const Dims &dims) { return BytesField(7, ShapeProto(dims)); }

std::string IntsAttr(const Dims &values) {
  std::string packed;
  for (int64_t value : values) packed += Varint(value);
  return BytesField(1, BytesField(3, packed));
}

std::string TensorAttr(const Tensor &tensor) {
  std::string proto = NumberField(1, tensor->dtype) + BytesField(2, ShapeProto(DimsOf(tensor)));
  if (tensor->dtype == OD_STRING) {
    for (const std::string &value : StringValues(tensor)) proto += BytesField(8, value);
  } else {
    proto += BytesField(4, BytesOf(Values<char>(tensor)));
  }
  return BytesField(8, proto);
}

std::string NodeDef(const std::string &name, const std::string &op,
                    const std::vector<std::string> &inputs,
                    const std::map<std::string, std::string> &attrs) {
  std::string node = BytesField(1, name) + BytesField(2, op);
  for (const std::string &input : inputs) node += BytesField(3, input);
  for (const auto &[key, value] : attrs) {
    node += BytesField(5, BytesField(1, key) + BytesField(2, value));
  }
  return BytesField(1, node);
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

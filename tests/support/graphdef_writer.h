// Writes small GraphDefs and .npy files for tests, without the product's own code.
#ifndef TESTS_SUPPORT_GRAPHDEF_WRITER_H_
#define TESTS_SUPPORT_GRAPHDEF_WRITER_H_

#include <map>
#include <string>
#include <vector>

#include "tests/support/support.h"

namespace odtest {

// Fields of a protocol buffer. A message is its fields, concatenated.
std::string Varint(uint64_t value);
std::string NumberField(int field, int64_t value);
std::string FloatField(int field, float value);
std::string BytesField(int field, const std::string &bytes);

std::string ShapeProto(const Dims &dims);

// These are AttrValues.
std::string IntAttr(int64_t value);
std::string FloatAttr(float value);
std::string BoolAttr(bool value);
std::string StringAttr(const std::string &value);
std::string TypeAttr(od_dtype dtype);
std::string ShapeAttr(const Dims &dims);
std::string IntsAttr(const Dims &values);
std::string TensorAttr(const Tensor &tensor);

// These are GraphDefs of one node. A whole GraphDef is several, concatenated.
std::string NodeDef(const std::string &name, const std::string &op,
                    const std::vector<std::string> &inputs = {},
                    const std::map<std::string, std::string> &attrs = {});
std::string PlaceholderDef(const std::string &name, od_dtype dtype, const Dims &dims);
std::string ConstDef(const std::string &name, const Tensor &value);

// A .npy file with this dictionary: "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }".
std::string NpyFile(const std::string &dictionary, const std::string &data, int version = 1);

template <typename T>
std::string BytesOf(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

}  // namespace odtest

#endif  // TESTS_SUPPORT_GRAPHDEF_WRITER_H_

// Shorthand for tests of the array and image ops.
#ifndef TESTS_PLUGINS_STD_FIXTURE_H_
#define TESTS_PLUGINS_STD_FIXTURE_H_

#include <limits>

#include "tests/support/support.h"

namespace odtest {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInf = std::numeric_limits<float>::infinity();

using Tensors = std::vector<Tensor>;
using Numbers = std::vector<int32_t>;

// One context with several threads, shared by all the tests.
const Context &Standard();

Tensors Outputs(const char *op, const Tensors &inputs, const Attrs &attrs = {});
Tensor Output(const char *op, const Tensors &inputs, const Attrs &attrs = {});

// Whether the op fails with a message that has `fragment`.
testing::AssertionResult Refuses(const char *op, const Tensors &inputs, const char *fragment,
                                 const Attrs &attrs = {}, od_code code = OD_INVALID_ARGUMENT);

// int32 tensors. `Iota` counts from 1, so that no element looks like padding.
Tensor Scalar(int32_t value);
Tensor Vector(const Numbers &values);
Tensor Iota(const Dims &dims);

// "[2,2] 1 2 3 4", for any real, bool or string dtype but the 16-bit floats.
std::string Text(const Tensor &tensor);
// Those of all the outputs, joined by " | ".
std::string Result(const char *op, const Tensors &inputs, const Attrs &attrs = {});

}  // namespace odtest

#endif  // TESTS_PLUGINS_STD_FIXTURE_H_

// C++ conveniences over the public API, for the test suites.
#ifndef TESTS_SUPPORT_SUPPORT_H_
#define TESTS_SUPPORT_SUPPORT_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "opdock/opdock.h"

namespace odtest {

// These consume the status.
testing::AssertionResult IsOk(od_status status);
testing::AssertionResult Fails(od_status status, od_code code,
                               const std::vector<std::string> &fragments = {});

#define ASSERT_OK(expression) ASSERT_TRUE(odtest::IsOk(expression))
#define EXPECT_OK(expression) EXPECT_TRUE(odtest::IsOk(expression))
// EXPECT_FAILS(call, OD_NOT_FOUND, "a fragment of the message", "another")
#define EXPECT_FAILS(expression, code, ...) \
  EXPECT_TRUE(odtest::Fails(expression, code, {__VA_ARGS__}))

// Throws on an error, which fails the running test.
void Require(od_status status);

using Dims = std::vector<int64_t>;
using Attrs = std::vector<od_attr>;
using Tensor = std::shared_ptr<od_tensor>;
using Context = std::shared_ptr<od_context>;

inline od_shape ShapeOf(const Dims &dims) {
  return od_shape_of(static_cast<int64_t>(dims.size()), dims.data());
}

inline Dims DimsOf(const Tensor &tensor) { return {tensor->dims, tensor->dims + tensor->rank}; }

// Takes over one reference.
Tensor Own(od_tensor *tensor);

Tensor MakeTensorFromBytes(od_dtype dtype, const Dims &dims, const void *data, size_t bytes);

template <typename T>
Tensor MakeTensor(od_dtype dtype, const Dims &dims, const std::vector<T> &values) {
  return MakeTensorFromBytes(dtype, dims, values.data(), values.size() * sizeof(T));
}

Tensor Floats(const Dims &dims, const std::vector<float> &values);
Tensor Ints(const Dims &dims, const std::vector<int32_t> &values);
Tensor Strings(const Dims &dims, const std::vector<std::string> &values);

// Contiguous and in host memory.
Tensor OnHost(const Tensor &tensor);

template <typename T>
std::vector<T> Values(const Tensor &tensor) {
  const Tensor host = OnHost(tensor);
  const T *data = static_cast<const T *>(host->data);
  return std::vector<T>(data, data + od_tensor_bytes(host.get()) / sizeof(T));
}

std::vector<std::string> StringValues(const Tensor &tensor);

// A context with these plugin files or folders and no others. A test lists the files in its
// `data` and names them from the root: "plugins/std/std.so".
Context MakeContext(const std::vector<std::string> &plugins, od_context_options options = {});

od_status TryRun(const Context &context, const char *op, const std::vector<Tensor> &inputs,
                 const Attrs &attrs = {}, std::vector<Tensor> *outputs = nullptr,
                 od_stream *stream = nullptr, uint32_t flags = 0);

// The first output of an op that must succeed.
Tensor RunOp(const Context &context, const char *op, const std::vector<Tensor> &inputs,
             const Attrs &attrs = {}, od_stream *stream = nullptr, uint32_t flags = 0);

// Prepares the op for these specs, and gives the shapes of its outputs as text: "[2,?] [*]".
std::string InferShapes(const Context &context, const char *op,
                        const std::vector<od_tensor_spec> &inputs, const Attrs &attrs = {});

// Runs `work` on a thread whose stack has 128 KiB, and waits for it.
void OnSmallStack(const std::function<void()> &work);

// Runs `work` in a forked child, and gives its result, or how the child died. A child that hangs is
// killed by SIGALRM.
std::string InChild(const std::function<std::string()> &work);

// A new, empty folder that the test runner removes.
std::string MakeTempFolder();
std::string ReadFile(const std::string &path);
void WriteFile(const std::string &path, const std::string &content);

}  // namespace odtest

#endif  // TESTS_SUPPORT_SUPPORT_H_

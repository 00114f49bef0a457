#include "tests/support/support.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace odtest {
namespace {

std::string Consume(od_status status) {
  std::string text = od_code_name(od_status_code(status));
  text += std::string(": ") + od_status_message(status);
  od_status_free(status);
  return text;
}

od_op_call MakeCall(const char *op, const Attrs &attrs, od_stream *stream, uint32_t flags) {
  return {sizeof(od_op_call), flags, op, attrs.data(), static_cast<int64_t>(attrs.size()), stream};
}

}  // namespace

testing::AssertionResult IsOk(od_status status) {
  return status ? testing::AssertionFailure() << Consume(status) : testing::AssertionSuccess();
}

testing::AssertionResult Fails(od_status status, od_code code,
                               const std::vector<std::string> &fragments) {
  const od_code actual = od_status_code(status);
  const std::string text = Consume(status);
  if (actual != code) {
    return testing::AssertionFailure() << "expected " << od_code_name(code) << ", got " << text;
  }
  for (const std::string &fragment : fragments) {
    if (text.find(fragment) == std::string::npos) {
      return testing::AssertionFailure() << "no \"" << fragment << "\" in " << text;
    }
  }
  return testing::AssertionSuccess();
}

void Require(od_status status) {
  if (status) throw std::runtime_error(Consume(status));
}

Tensor Own(od_tensor *tensor) { return {tensor, od_tensor_release}; }

Tensor MakeTensorFromBytes(od_dtype dtype, const Dims &dims, const void *data, size_t bytes) {
  int64_t count = 1;
  for (int64_t dim : dims) count *= dim;
  if (bytes != od_dtype_bytes(dtype, count))
    throw std::invalid_argument("the values do not fill the shape");
  od_tensor *tensor = nullptr;
  Require(od_tensor_from_data(dtype, ShapeOf(dims), data, &tensor));
  return Own(tensor);
}

Tensor Floats(const Dims &dims, const std::vector<float> &values) {
  return MakeTensor(OD_FLOAT32, dims, values);
}

Tensor Ints(const Dims &dims, const std::vector<int32_t> &values) {
  return MakeTensor(OD_INT32, dims, values);
}

Tensor Strings(const Dims &dims, const std::vector<std::string> &values) {
  std::vector<od_string> strings;
  strings.reserve(values.size());
  for (const std::string &value : values) strings.push_back({value.data(), value.size()});
  return MakeTensor(OD_STRING, dims, strings);
}

Tensor OnHost(const Tensor &tensor) {
  od_tensor *host = nullptr;
  Require(od_tensor_move_to(tensor.get(), nullptr, &host));
  return Own(host);
}

std::vector<std::string> StringValues(const Tensor &tensor) {
  const Tensor host = OnHost(tensor);
  std::vector<std::string> strings;
  for (od_string string : Values<od_string>(host)) strings.emplace_back(string.data, string.size);
  return strings;
}

Context MakeContext(const std::vector<std::string> &plugins, od_context_options options) {
  std::vector<const char *> paths;
  paths.reserve(plugins.size());
  for (const std::string &plugin : plugins) paths.push_back(plugin.c_str());
  options.struct_size = sizeof options;
  options.flags |= OD_CONTEXT_NO_DISCOVERY;
  // Bazel's folders are not laid out as a prefix is.
  if (!getenv("OPDOCK_TRIAL_PROGRAM")) options.flags |= OD_CONTEXT_NO_TRIAL;
  options.plugin_paths = paths.data();
  options.plugin_path_count = static_cast<int64_t>(paths.size());
  od_context *context = nullptr;
  Require(od_context_create(&options, &context));
  return {context, od_context_release};
}

od_status TryRun(const Context &context, const char *op, const std::vector<Tensor> &inputs,
                 const Attrs &attrs, std::vector<Tensor> *outputs, od_stream *stream,
                 uint32_t flags) {
  std::vector<const od_tensor *> borrowed;
  borrowed.reserve(inputs.size());
  for (const Tensor &input : inputs) borrowed.push_back(input.get());
  const od_op_call call = MakeCall(op, attrs, stream, flags);
  std::vector<od_tensor *> results(256);
  auto count = static_cast<int64_t>(results.size());
  OD_TRY(od_run(context.get(), &call, borrowed.data(), static_cast<int64_t>(borrowed.size()),
                results.data(), &count));
  std::vector<Tensor> owned;
  owned.reserve(count);
  for (int64_t i = 0; i < count; i++) owned.push_back(Own(results[i]));
  if (outputs) *outputs = owned;
  return OD_OK;
}

Tensor RunOp(const Context &context, const char *op, const std::vector<Tensor> &inputs,
             const Attrs &attrs, od_stream *stream, uint32_t flags) {
  std::vector<Tensor> outputs;
  Require(TryRun(context, op, inputs, attrs, &outputs, stream, flags));
  return outputs.at(0);
}

std::string InferShapes(const Context &context, const char *op,
                        const std::vector<od_tensor_spec> &inputs, const Attrs &attrs) {
  const od_op_call call = MakeCall(op, attrs, nullptr, 0);
  od_prepared *prepared = nullptr;
  Require(od_prepare(context.get(), &call, inputs.data(), static_cast<int64_t>(inputs.size()),
                     &prepared));
  std::string text;
  for (int64_t i = 0; i < od_prepared_output_count(prepared); i++) {
    text += std::string(i ? " " : "") + od_shape_format(od_prepared_output(prepared, i).shape).text;
  }
  od_prepared_release(prepared);
  return text;
}

void OnSmallStack(const std::function<void()> &work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
  const auto run = [](void *function) -> void * {
    (*static_cast<const std::function<void()> *>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, const_cast<std::function<void()> *>(&work)),
            0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

std::string InChild(const std::function<std::string()> &work) {
  const std::string path = MakeTempFolder() + "/result";
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    try {
      WriteFile(path, work());
    } catch (const std::exception &exception) {
      WriteFile(path, exception.what());
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : ReadFile(path);
}

std::string MakeTempFolder() {
  std::string path = testing::TempDir() + "folder-XXXXXX";
  if (!mkdtemp(path.data())) throw std::runtime_error("cannot make " + path);
  return path;
}

std::string ReadFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void WriteFile(const std::string &path, const std::string &content) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace odtest

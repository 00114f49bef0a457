// What many plugins cost: discovering them, and dispatching among their kernels.
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "opdock/opdock.h"
#include "opdock/plugin.h"
#include "tests/benchmarks/timing.h"

namespace {

using odbench::Require;

constexpr int kRounds = 21;
constexpr int kCalls = 100000;

od_context *ContextOver(const std::string &folder) {
  const char *path = folder.c_str();
  const od_context_options options = {sizeof options, OD_CONTEXT_NO_DISCOVERY, &path,
                                      folder.empty() ? 0 : 1, 1};
  od_context *context = nullptr;
  Require(od_context_create(&options, &context));
  return context;
}

std::string Replaced(std::string text, const std::string &from, const std::string &to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

// Each copy of the fixture has a name and an op of its own.
void WritePlugins(const std::string &folder, int count) {
  std::ostringstream original;
  original << std::ifstream("tests/fixtures/stamp_1.so", std::ios::binary).rdbuf();
  std::filesystem::create_directory(folder);
  for (int i = 0; i < count; i++) {
    const std::string number = std::to_string(1000 + i);
    std::ofstream(std::filesystem::path(folder) / (number + ".so"), std::ios::binary)
        << Replaced(Replaced(original.str(), "stamp", "s" + number), "Stamp", "S" + number);
  }
}

void TimeDiscovery() {
  const std::string root =
      std::filesystem::temp_directory_path() / ("opdock-" + std::to_string(getpid()));
  std::filesystem::create_directory(root);
  const int counts[] = {100, 1000};
  std::vector<std::function<void()>> contestants;
  for (const int count : counts) {
    const std::string folder = root + "/" + std::to_string(count);
    WritePlugins(folder, count);
    od_context *context = ContextOver(folder);
    od_list *ops = nullptr;
    Require(od_context_list_ops(context, &ops));
    if (ops->count < count) Require(od_errorf(OD_INTERNAL, "some plugins were not discovered"));
    od_list_free(ops);
    od_context_release(context);
    contestants.emplace_back([folder] { od_context_release(ContextOver(folder)); });
  }
  const std::vector<double> seconds = odbench::MedianSeconds(contestants, kRounds);
  printf("%-20s%12s%12s\n", "Plugins discovered", "ms in all", "us each");
  for (size_t i = 0; i < seconds.size(); i++) {
    printf("%-20d%12.2f%12.1f\n", counts[i], seconds[i] * 1e3, seconds[i] * 1e6 / counts[i]);
  }
  std::filesystem::remove_all(root);
}

od_status Negate(void *, od_compute *call) {
  *static_cast<float *>(call->outputs[0]->data) = -*static_cast<float *>(call->inputs[0]->data);
  return OD_OK;
}

od_context *ContextWithKernels(int count) {
  od_context *context = ContextOver("");
  for (int i = 0; i < count; i++) {
    const std::string name = "Op" + std::to_string(i);
    const od_op_def op = {sizeof op, name.c_str(), "(x: float32) -> (y: float32)",
                          od_shape_like_first_input};
    const od_kernel_def kernel = {.struct_size = sizeof kernel,
                                  .op = name.c_str(),
                                  .device = "cpu",
                                  .compute = Negate,
                                  .flags = OD_KERNEL_CONCURRENT};
    Require(od_context_register_op(context, &op));
    Require(od_context_register_kernel(context, &kernel));
  }
  return context;
}

void TimeDispatch() {
  const int counts[] = {100, 100000};
  const float one = 1;
  od_tensor *x = nullptr, *y = nullptr;
  for (od_tensor **each : {&x, &y})
    Require(od_tensor_from_data(OD_FLOAT32, od_shape_of(0, nullptr), &one, each));
  static const od_op_call call = {sizeof call, 0, "Op50"};
  std::vector<std::function<void()>> contestants;
  for (const int count : counts) {
    od_context *context = ContextWithKernels(count);
    const od_tensor_spec spec = od_spec_like(x);
    od_prepared *prepared = nullptr;
    Require(od_prepare(context, &call, &spec, 1, &prepared));
    contestants.emplace_back([&, context] {
      for (int i = 0; i < kCalls; i++) {
        od_tensor *result = nullptr;
        int64_t room = 1;
        Require(od_run(context, &call, &x, 1, &result, &room));
        od_tensor_release(result);
      }
    });
    contestants.emplace_back([&, prepared] {
      for (int i = 0; i < kCalls; i++) Require(od_prepared_run(prepared, &x, &y));
    });
  }
  const std::vector<double> seconds = odbench::MedianSeconds(contestants, kRounds);
  if (*static_cast<float *>(y->data) != -1) Require(od_errorf(OD_INTERNAL, "the result is wrong"));
  printf("\n%-20s%12s%12s\n", "Kernels registered", "By name, ns", "Prepared");
  for (size_t i = 0; i < std::size(counts); i++) {
    printf("%-20d%12.1f%12.1f\n", counts[i], seconds[2 * i] * 1e9 / kCalls,
           seconds[2 * i + 1] * 1e9 / kCalls);
  }
}

}  // namespace

int main() {
  TimeDiscovery();
  TimeDispatch();
}

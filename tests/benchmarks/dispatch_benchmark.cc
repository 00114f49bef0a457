// What a call costs: adding two tensors of four floats, beside a bare call to the same work.
#include <cstdio>
#include <string>

#include "opdock/opdock.h"
#include "tests/benchmarks/timing.h"

namespace {

constexpr int64_t kWidth = 4;
constexpr int kCalls = 200000;
constexpr int kChainLength = 1000;
constexpr int kRounds = 31;

using odbench::Require;

__attribute__((noinline)) void BareAdd(const float *x, const float *y, float *z, int64_t count) {
  for (int64_t i = 0; i < count; i++) z[i] = x[i] + y[i];
}

// Volatile, so that the compiler can neither inline the call nor drop it.
void (*volatile bare_add)(const float *, const float *, float *, int64_t) = BareAdd;

float *Elements(const od_tensor *tensor) { return static_cast<float *>(tensor->data); }

od_tensor *Vector(float first) {
  const float values[kWidth] = {first, first + 1, first + 2, first + 3};
  od_tensor *tensor = nullptr;
  Require(od_tensor_from_data(OD_FLOAT32, od_shape_of(1, &kWidth), values, &tensor));
  return tensor;
}

// x + x + ... + x, with each node on its own rather than fused.
od_session *Chain(od_context *context) {
  od_graph *graph = nullptr;
  Require(od_graph_create(context, &graph));
  const od_attr attrs[] = {od_attr_type("dtype", OD_FLOAT32),
                           od_attr_shape("shape", od_shape_of(1, &kWidth))};
  const od_operation_def input = {sizeof input, 0, "x", "Placeholder", nullptr, 0, attrs, 2};
  od_output x = {};
  Require(od_graph_add(graph, &input, &x.operation));
  od_output last = x;
  for (int i = 0; i < kChainLength; i++) {
    const std::string name = "sum" + std::to_string(i);
    const od_output terms[] = {last, x};
    const od_operation_def sum = {sizeof sum, 0, name.c_str(), "AddV2", terms, 2, nullptr, 0};
    Require(od_graph_add(graph, &sum, &last.operation));
  }
  const od_session_options options = {
      sizeof options, OD_SESSION_NO_OPTIMIZATION, &x, 1, nullptr, &last, 1, nullptr, 0, nullptr};
  od_session *session = nullptr;
  Require(od_session_create(graph, &options, &session));
  od_graph_release(graph);
  return session;
}

}  // namespace

int main() {
  const char *const plugins[] = {"plugins/std/std.so", "plugins/cpu/cpu.so"};
  const od_context_options options = {
      sizeof options, OD_CONTEXT_NO_DISCOVERY | OD_CONTEXT_NO_TRIAL, plugins, 2, 1, nullptr,
      nullptr};
  od_context *context = nullptr;
  Require(od_context_create(&options, &context));
  const od_tensor *const inputs[] = {Vector(1), Vector(10)};
  const od_tensor_spec specs[] = {od_spec_like(inputs[0]), od_spec_like(inputs[1])};
  const od_op_call call = {sizeof call, 0, "AddV2", nullptr, 0, nullptr};
  od_prepared *prepared = nullptr;
  Require(od_prepare(context, &call, specs, 2, &prepared));
  od_session *session = Chain(context);

  // Each way of calling leaves its last result here, to be checked.
  od_tensor *results[5] = {Vector(0), Vector(0)};
  const auto fresh = [&](int way) {
    od_tensor_release(results[way]);
    results[way] = nullptr;
    return &results[way];
  };
  const auto repeat = [](int count, auto work) {
    return [=] {
      for (int i = 0; i < count; i++) work();
    };
  };
  int64_t one = 1;
  const std::vector<double> seconds = odbench::MedianSeconds(
      {repeat(kCalls, [x = Elements(inputs[0]), y = Elements(inputs[1]),
                       z = Elements(results[0])] { bare_add(x, y, z, kWidth); }),
       repeat(kCalls, [&] { Require(od_prepared_run(prepared, inputs, &results[1])); }),
       repeat(kCalls, [&] { Require(od_prepared_run(prepared, inputs, fresh(2))); }),
       repeat(kCalls, [&] { Require(od_run(context, &call, inputs, 2, fresh(3), &one)); }),
       repeat(kCalls / kChainLength,
              [&] { Require(od_session_run(session, nullptr, inputs, fresh(4))); })},
      kRounds);

  const char *const names[] = {"bare function pointer", "prepared, output given",
                               "prepared, allocating", "by name, allocating", "node of a graph"};
  printf("AddV2 on four floats, one thread; medians of %d rounds\n", kRounds);
  bool right = true;
  for (int way = 0; way < 5; way++) {
    printf("  %-24s %7.1f ns\n", names[way], seconds[way] / kCalls * 1e9);
    right &= Elements(results[way])[3] == (way == 4 ? 4.0F * (kChainLength + 1) : 4.0F + 13);
  }
  const double limit = 3 * seconds[0] / kCalls * 1e9 + 20;
  const bool met = seconds[1] / kCalls * 1e9 <= limit;
  printf("Target for a prepared call: 3 x bare + 20 ns = %.1f ns: %s\n", limit,
         met ? "met" : "MISSED");
  if (!right) printf("A result is WRONG\n");
  return met && right ? 0 : 1;
}

// Times calls and single kernels beside their peers, and checks that the results agree. It prints a
// line of JSON for each contestant in each piece of work, for main.py to judge.
//
//   kernels calls TVM_FFI_CALLS TORCH_CALLS | products DNNL OPENBLAS | low-precision ONEDNN_PRODUCT
//   |
//       bandwidth | pool
#include <dlfcn.h>

#include <cmath>
#include <memory>
#include <random>
#include <string>

#include "opdock/opdock.h"
#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"
#include "tests/benchmarks/peers/calls.h"
#include "tests/benchmarks/peers/onednn_product.h"
#include "tests/benchmarks/timing.h"

namespace {

using odbench::Require;
using Dims = std::vector<int64_t>;
using Tensor = std::shared_ptr<od_tensor>;
using Work = std::function<void()>;

constexpr int kRounds = 15;

void Expect(bool holds, const std::string &what) {
  if (!holds) Require(od_errorf(OD_INTERNAL, "%s", what.c_str()));
}

template <typename Function>
Function *Find(const char *library, const char *symbol) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void *found = handle ? dlsym(handle, symbol) : nullptr;
  Expect(found, found ? "" : dlerror());
  return reinterpret_cast<Function *>(found);
}

struct Contestant {
  std::string name;
  Work work;
  double share = 1;  // Of its time, which counts.
};

void Report(const std::string &work, const std::string &contestant,
            const std::vector<double> &times, double scale) {
  printf(R"({"work": "%s", "contestant": "%s", "seconds": [)", work.c_str(), contestant.c_str());
  for (const double &time : times) printf("%s%g", &time == times.data() ? "" : ", ", time * scale);
  printf("]}\n");
}

// Each contestant's work is `calls` calls.
void Race(const std::string &name, int calls, const std::vector<Contestant> &contestants,
          double (*clock)() = odbench::CpuSeconds) {
  std::vector<Work> works(contestants.size());
  std::transform(contestants.begin(), contestants.end(), works.begin(),
                 std::mem_fn(&Contestant::work));
  const auto samples = odbench::SampleSeconds(works, kRounds, clock);
  for (size_t i = 0; i < contestants.size(); i++) {
    Report(name, contestants[i].name, samples[i], contestants[i].share / calls);
  }
}

template <typename Call>
Work Repeated(int count, Call given) {
  return [count, call = std::move(given)]() mutable {
    for (int i = 0; i < count; i++) call();
  };
}

float *Elements(const Tensor &tensor) { return static_cast<float *>(tensor->data); }

Tensor FromData(od_dtype dtype, const Dims &dims, const void *data) {
  od_tensor *tensor = nullptr;
  Require(od_tensor_from_data(dtype, od_shape_of(static_cast<int64_t>(dims.size()), dims.data()),
                              data, &tensor));
  return {tensor, od_tensor_release};
}

Tensor Random(int64_t rows, int64_t columns) {
  static std::minstd_rand random(1);
  std::vector<float> values(rows * columns);
  for (float &value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return FromData(OD_FLOAT32, {rows, columns}, values.data());
}

Tensor Axes(const std::vector<int32_t> &axes) {
  return FromData(OD_INT32, {static_cast<int64_t>(axes.size())}, axes.data());
}

// It is never released.
od_context *Context(int64_t threads) {
  const char *const plugins[] = {"plugins/std/std.so", "plugins/cpu/cpu.so"};
  const od_context_options options = {
      sizeof options, OD_CONTEXT_NO_DISCOVERY | OD_CONTEXT_NO_TRIAL, plugins, 2, threads,
      nullptr,        getenv("OPDOCK_BENCH_DISABLED_FEATURES")};
  od_context *context = nullptr;
  Require(od_context_create(&options, &context));
  return context;
}

// A prepared op with an output of its own. Its int32 inputs are constants, and so is the one that
// `constant` names.
struct Op {
  Op(od_context *context, const char *op, const std::vector<Tensor> &given,
     const od_tensor *constant = nullptr, const std::vector<od_attr> &attrs = {})
      : owned(given) {
    std::vector<od_tensor_spec> specs;
    for (const Tensor &input : given) {
      inputs.push_back(input.get());
      specs.push_back(od_spec_like(input.get()));
      if (input->dtype == OD_INT32 || input.get() == constant) specs.back().value = input.get();
    }
    od_op_call call = {sizeof call, 0, op};
    call.attrs = attrs.data();
    call.attr_count = static_cast<int64_t>(attrs.size());
    od_prepared *made = nullptr;
    Require(od_prepare(context, &call, specs.data(), static_cast<int64_t>(specs.size()), &made));
    prepared.reset(made, od_prepared_release);
    (*this)();
    output.reset(target, od_tensor_release);
  }

  void operator()() { Require(od_prepared_run(prepared.get(), inputs.data(), &target)); }

  std::vector<Tensor> owned;
  std::vector<const od_tensor *> inputs;
  std::shared_ptr<od_prepared> prepared;
  od_tensor *target = nullptr;
  Tensor output;
};

void RaceCalls(const char *tvm_ffi, const char *torch) {
  constexpr int kCalls = 100000;
  const float first[] = {1, 2, 3, 4}, second[] = {10, 11, 12, 13};
  od_context *context = Context(1);
  const Op add(context, "AddV2",
               {FromData(OD_FLOAT32, {4}, first), FromData(OD_FLOAT32, {4}, second)});
  const auto checked = [](float (*calls)(int)) {
    return [=] { Expect(calls(kCalls) == 17, "a peer's sum is wrong"); };
  };
  Race("Prepared, output given", kCalls,
       {{"opdock", Repeated(kCalls, add)},
        {"tvm-ffi", checked(Find<decltype(tvm_ffi_held)>(tvm_ffi, "tvm_ffi_held"))}});
  const od_op_call call = {sizeof call, 0, "AddV2"};
  od_tensor *sum = nullptr;
  const auto by_name = [&] {
    int64_t room = 1;
    od_tensor_release(sum);
    Require(od_run(context, &call, add.inputs.data(), 2, &sum, &room));
  };
  Race("By name, allocating", kCalls,
       {{"opdock", Repeated(kCalls, by_name)},
        {"tvm-ffi", checked(Find<decltype(tvm_ffi_by_name)>(tvm_ffi, "tvm_ffi_by_name"))},
        {"PyTorch", checked(Find<decltype(torch_add)>(torch, "torch_add"))}});
  Expect(Elements(add.output)[3] == 17 && static_cast<float *>(sum->data)[3] == 17,
         "opdock's sum is wrong");
}

std::string ProductName(int64_t m, int64_t k, int64_t n) {
  return std::to_string(m) + " × " + std::to_string(k) + " × " + std::to_string(n);
}

// Nobody has B packed in advance.
void RaceProducts(const char *dnnl, const char *openblas) {
  enum { kRowMajor = 101, kAsItIs = 111, kTransposed = 112 };
  const auto dnnl_sgemm =
      Find<int(char, char, int64_t, int64_t, int64_t, float, const float *, int64_t, const float *,
               int64_t, float, float *, int64_t)>(dnnl, "dnnl_sgemm");
  const auto sgemm = Find<void(int, int, int, int, int, int, float, const float *, int,
                               const float *, int, float, float *, int)>(openblas, "cblas_sgemm");
  const auto sgemv = Find<void(int, int, int, int, float, const float *, int, const float *, int,
                               float, float *, int)>(openblas, "cblas_sgemv");
  od_context *context = Context(1);
  const int sizes[][3] = {{64, 64, 64},       {128, 128, 128},    {256, 256, 256}, {512, 512, 512},
                          {1024, 1024, 1024}, {2048, 2048, 2048}, {8, 1024, 1024}, {32, 1024, 1024},
                          {1024, 1024, 8},    {1024, 8, 1024},    {1, 1024, 1024}, {1024, 1024, 1},
                          {1, 4096, 4096},    {4096, 4096, 1}};
  for (const int *size : sizes) {
    const int m = size[0], k = size[1], n = size[2];
    const Tensor left = Random(m, k), right = Random(k, n), by_dnnl = Random(m, n),
                 by_blas = Random(m, n);
    const float *a = Elements(left), *b = Elements(right);
    const Op product(context, "MatMul", {left, right});
    const auto blas = [=, c = Elements(by_blas)] {
      if (m == 1) return sgemv(kRowMajor, kTransposed, k, n, 1, b, n, a, 1, 0, c, 1);
      if (n == 1) return sgemv(kRowMajor, kAsItIs, m, k, 1, a, k, b, 1, 0, c, 1);
      sgemm(kRowMajor, kAsItIs, kAsItIs, m, n, k, 1, a, k, b, n, 0, c, n);
    };
    const int calls = static_cast<int>(std::clamp(1e8 / m / k / n, 1.0, 400.0));
    const std::string name = ProductName(m, k, n);
    Race(name, calls,
         {{"opdock", Repeated(calls, product)},
          {"oneDNN", Repeated(calls,
                              [=, c = Elements(by_dnnl)] {
                                dnnl_sgemm('N', 'N', m, n, k, 1, a, k, b, n, 0, c, n);
                              })},
          {"OpenBLAS", Repeated(calls, blas)}});
    for (int i = 0; i < m * n; i++) {
      const float ours = Elements(product.output)[i];
      const float gap =
          std::max(std::abs(ours - Elements(by_dnnl)[i]), std::abs(ours - Elements(by_blas)[i]));
      Expect(gap <= 1e-5 * std::sqrt(k) + 1e-7 * k, "the products differ for " + name);
    }
  }
}

// Whole numbers, and for a float dtype also fractions, from `low` up to `high`.
Tensor RandomOf(od_dtype dtype, int64_t rows, int64_t columns, double low, double high) {
  const Tensor uniform = Random(rows, columns);
  const Tensor result = FromData(dtype, {rows, columns}, uniform->data);
  for (int64_t i = 0; i < result->count; i++) {
    const double value = low + (Elements(uniform)[i] + 1) / 2 * (high - low);
    if (od_dtype_is_floating(dtype)) {
      od_tensor_set_real(result.get(), i, value);
    } else {
      od_tensor_set_int(result.get(), i, std::lround(value));
    }
  }
  return result;
}

Tensor AsFloat32(const Tensor &x) {
  const Tensor result = Random(x->dims[0], x->dims[1]);
  for (int64_t i = 0; i < x->count; i++)
    Elements(result)[i] = static_cast<float>(od_tensor_real(x.get(), i));
  return result;
}

// The integers of A or of B have seven bits, since without VNNI oneDNN saturates on more. Where it
// has no kernel for bfloat16, it gets the same numbers in float32.
void RaceLowPrecision(od_context *context, decltype(onednn_product) *make_peer,
                      ProductOperands work) {
  const int64_t m = work.rows, k = work.depth, n = work.columns;
  const bool is_integer = work.precision >= Precision::kInteger,
             is_transposed = work.weights == Weights::kTransposed;
  const bool is_small = work.precision == Precision::kSmallInteger;
  Tensor a = is_integer ? RandomOf(OD_UINT8, m, k, 0, is_small ? 255 : 127)
                        : RandomOf(OD_BFLOAT16, m, k, -1, 1);
  Tensor b = is_integer
                 ? RandomOf(OD_INT8, k, n, is_small ? -64 : -128, is_small ? 64 : 127)
                 : RandomOf(OD_BFLOAT16, is_transposed ? n : k, is_transposed ? k : n, -1, 1);
  Tensor c = RandomOf(is_integer ? OD_INT32 : OD_BFLOAT16, m, n, 0, 0);
  std::vector<od_attr> attrs;
  if (is_transposed) attrs.push_back(od_attr_bool("transpose_b", true));
  const Op product(context, is_integer ? "std.MatMulInteger" : "MatMul", {a, b},
                   work.weights == Weights::kPacked ? b.get() : nullptr, attrs);
  Work peer;
  const auto plan = [&] {
    work.a = a->data, work.b = b->data, work.c = c->data;
    make_peer(work, &peer);
  };
  plan();
  if (!peer && !is_integer) {
    a = AsFloat32(a), b = AsFloat32(b), c = AsFloat32(c);
    work.precision = Precision::kFloat32;
    plan();
  }
  const char *const layouts[] = {"packed", "row-major", "transposed"};
  const std::string name =
      std::string(is_integer ? (is_small ? "int8 within ±64, " : "int8, ") : "bfloat16, ") +
      ProductName(m, k, n) + ", " + layouts[static_cast<int>(work.weights)];
  Expect(peer != nullptr, "oneDNN has no kernel for " + name);
  const int calls = static_cast<int>(
      std::clamp(1e9 / static_cast<double>(std::max<int64_t>(m, 16) * k * n), 2.0, 20.0));
  Race(name, calls,
       {{"opdock", Repeated(calls, product)},
        {work.precision == Precision::kFloat32 ? "oneDNN in float32" : "oneDNN",
         Repeated(calls, peer)}});
  for (int64_t i = 0; i < c->count; i++) {
    const double theirs = od_tensor_real(c.get(), i),
                 gap = std::abs(od_tensor_real(product.output.get(), i) - theirs);
    Expect(gap <= (is_integer ? 0 : 0x1p-7 * std::abs(theirs) + 1e-3),
           "the products differ for " + name);
  }
}

void RaceLowPrecision(const char *library) {
  const auto make_peer = Find<decltype(onednn_product)>(library, "onednn_product");
  od_context *context = Context(1);
  for (const Precision precision :
       {Precision::kBfloat16, Precision::kInteger, Precision::kSmallInteger}) {
    for (const Dims &size : {Dims{1024, 1024, 1024}, {128, 384, 1536}, {1, 4096, 4096}}) {
      for (const Weights weights : {Weights::kPacked, Weights::kRowMajor, Weights::kTransposed}) {
        if (precision == Precision::kInteger && weights == Weights::kTransposed) continue;
        if (precision == Precision::kSmallInteger && weights != Weights::kPacked) continue;
        RaceLowPrecision(context, make_peer, {precision, weights, size[0], size[1], size[2]});
      }
    }
  }
}

// memcpy's time is scaled to the bytes that the op reads and writes.
void RaceBandwidth() {
  constexpr int64_t kSide = 4096;
  od_context *context = Context(1);
  const Tensor x = Random(kSide, kSide), y = Random(kSide, kSide), row = Random(1, kSide),
               copy = Random(kSide, kSide);
  const auto sum_of = [&](int64_t first, int64_t stride, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += Elements(x)[first + i * stride];
    return sum;
  };
  const struct {
    const char *name, *op;
    std::vector<Tensor> inputs;
    int passes;
    double first_element;
  } rows[] = {{"Relu", "Relu", {x}, 2, std::max(Elements(x)[0], 0.0F)},
              {"AddV2", "AddV2", {x, y}, 3, Elements(x)[0] + Elements(y)[0]},
              {"Mul by a row", "Mul", {x, row}, 2, Elements(x)[0] * Elements(row)[0]},
              {"Sum of all", "Sum", {x, Axes({0, 1})}, 1, sum_of(0, 1, x->count)},
              {"Sum of rows", "Sum", {x, Axes({1})}, 1, sum_of(0, 1, kSide)},
              {"Sum of columns", "Sum", {x, Axes({0})}, 1, sum_of(0, kSide, kSide)},
              {"Max of rows",
               "Max",
               {x, Axes({1})},
               1,
               *std::max_element(Elements(x), Elements(x) + kSide)}};
  for (const auto &each : rows) {
    const Op op(context, each.op, each.inputs);
    Race(each.name, 1,
         {{"opdock", op},
          {"memcpy", [&] { memcpy(copy->data, y->data, od_tensor_bytes(y.get())); },
           each.passes / 2.0}});
    Expect(std::abs(Elements(op.output)[0] - each.first_element) <=
               1e-4 * (1 + std::abs(each.first_element)),
           std::string(each.name) + " is wrong");
  }
}

// Single calls, each after a pause in which the pool's threads go to sleep.
void RaceAfterPauses(const std::string &name, const Work &pooled, const Work &alone) {
  const Work pause = [] {
    const double end = odbench::WallSeconds() + 400e-6;
    while (odbench::WallSeconds() < end) continue;
  };
  const auto samples =
      odbench::SampleSeconds({pause, pooled, pause, alone}, 301, odbench::WallSeconds);
  Report(name, "opdock", samples[1], 1);
  Report(name, "one thread", samples[3], 1);
}

void RacePool() {
  od_context *alone = Context(1), *pooled = Context(2);
  for (const std::string op : {"AddV2", "Sum", "Softmax", "MatMul"}) {
    for (const int64_t side : {32, 64, 128, 192, 256, 384, 512}) {
      std::vector<Tensor> inputs = {Random(side, side)};
      if (op != "Softmax") inputs.push_back(op == "Sum" ? Axes({1}) : Random(side, side));
      const Op one(alone, op.c_str(), inputs), two(pooled, op.c_str(), inputs);
      const int calls =
          static_cast<int>(1 + 20000000 / (side * side * (op == "MatMul" ? side / 8 : 1) + 200));
      const std::string name = op + " " + std::to_string(side) + "²";
      Race(name, calls, {{"opdock", Repeated(calls, two)}, {"one thread", Repeated(calls, one)}},
           odbench::WallSeconds);
      if (side >= 128) RaceAfterPauses(name + ", after a pause", two, one);
      Expect(memcmp(one.output->data, two.output->data, od_tensor_bytes(one.output.get())) == 0,
             name + " differs");
    }
  }
}

}  // namespace

int main(int argc, char **argv) {
  const std::string part = argc > 1 ? argv[1] : "";
  if (part == "calls" && argc == 4) {
    RaceCalls(argv[2], argv[3]);
  } else if (part == "products" && argc == 4) {
    RaceProducts(argv[2], argv[3]);
  } else if (part == "low-precision" && argc == 3) {
    RaceLowPrecision(argv[2]);
  } else if (part == "bandwidth") {
    RaceBandwidth();
  } else if (part == "pool") {
    RacePool();
  } else {
    fprintf(stderr,
            "usage: kernels calls TVM_FFI_CALLS TORCH_CALLS | products DNNL OPENBLAS | "
            "low-precision ONEDNN_PRODUCT | bandwidth | pool\n");
    return 2;
  }
  return 0;
}

// Times a device's kernels beside a copy on that device and, on CUDA, beside the bare libraries.
// Usage: timings DEVICE [--small]
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "opdock/opdock.h"
#include "opdock/sdk/elements.h"
#include "tests/gpu_bundle/bare_cuda.h"

namespace {

using Dims = std::vector<int64_t>;
using Work = std::function<void()>;

void Require(od_status status) {
  if (!status) return;
  fprintf(stderr, "timings: %s: %s\n", od_code_name(status->code), status->message);
  exit(1);
}

// The median time of one call, in batches that end with `finish`. The first batch is a warm-up.
// `after` runs between batches and is not timed.
double Seconds(
    int calls, const Work &work, const Work &finish, const Work &after = [] {}) {
  std::vector<double> times;
  for (int round = 0; round < 8; round++) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; i++) work();
    finish();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (round) times.push_back(taken.count() / calls);
    after();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

class Bench {
 public:
  explicit Bench(const char *device) {
    Require(od_context_create(nullptr, &context_));
    Require(od_context_stream(context_, device, &stream_));
  }

  const od_device *device() const { return stream_ ? stream_->device : nullptr; }

  // Varied values, because a GPU draws less power on zeros and so runs faster.
  od_tensor *OnHost(const Dims &dims, od_dtype dtype) {
    od_tensor *host = nullptr;
    Require(od_tensor_allocate(nullptr, dtype, Shape(dims), &host));
    for (int64_t i = 0; i < host->count; i++) od_tensor_set_real(host, i, SampleValue(i));
    return Keep(host);
  }

  od_tensor *Floats(const Dims &dims, od_dtype dtype = OD_FLOAT32) {
    od_tensor *moved = nullptr;
    Require(od_tensor_move_to(OnHost(dims, dtype), stream_, &moved));
    return Keep(moved);
  }

  od_tensor *Ints(const std::vector<int32_t> &values) {
    od_tensor *tensor = nullptr;
    const Dims dims = {static_cast<int64_t>(values.size())};
    Require(od_tensor_from_data(OD_INT32, Shape(dims), values.data(), &tensor));
    return Keep(tensor);
  }

  // A prepared call into a given output. Host inputs are constants.
  Work Op(const char *op, const std::vector<const od_tensor *> &inputs,
          const std::vector<od_attr> &attrs = {}) {
    std::vector<od_tensor_spec> specs;
    for (const od_tensor *input : inputs) {
      specs.push_back(od_spec_like(input));
      if (!input->stream) specs.back().value = input;
    }
    const od_op_call call = {
        sizeof call, OD_NO_FALLBACK, op, attrs.data(), static_cast<int64_t>(attrs.size()), stream_};
    od_prepared *prepared = nullptr;
    Require(
        od_prepare(context_, &call, specs.data(), static_cast<int64_t>(specs.size()), &prepared));
    prepared_.push_back(prepared);
    std::array<od_tensor *, 3> outputs = {};  // As many as a layer norm has.
    Require(od_prepared_run(prepared, inputs.data(), outputs.data()));
    for (od_tensor *output : outputs) Keep(output);
    return [=]() mutable { Require(od_prepared_run(prepared, inputs.data(), outputs.data())); };
  }

  Work Wait() const {
    return [this] { Require(od_stream_synchronize(stream_)); };
  }

  ~Bench() {
    for (od_prepared *prepared : prepared_) od_prepared_release(prepared);
    for (od_tensor *tensor : tensors_) od_tensor_release(tensor);
    od_context_release(context_);
  }

 private:
  static od_shape Shape(const Dims &dims) {
    return od_shape_of(static_cast<int64_t>(dims.size()), dims.data());
  }

  od_tensor *Keep(od_tensor *tensor) { return tensors_.emplace_back(tensor); }

  od_context *context_ = nullptr;
  od_stream *stream_ = nullptr;
  std::vector<od_tensor *> tensors_;
  std::vector<od_prepared *> prepared_;
};

void TimeBandwidth(Bench &bench, od_dtype dtype, int64_t side, int calls) {
  od_tensor *x = bench.Floats({side, side}, dtype);
  od_tensor *y = bench.Floats({side, side}, dtype);
  const od_tensor *row_terms = bench.Floats({side}, dtype);
  const auto bytes = static_cast<double>(od_tensor_bytes(x));
  struct Row {
    const char *name;
    int passes;  // Over that many bytes, read or written.
    Work work;
  };
  const Row rows[] = {
      {"copy", 2, [&] { Require(od_tensor_copy_elements(y, 0, x, 0, x->count)); }},
      {"Relu", 2, bench.Op("Relu", {x})},
      {"AddV2", 3, bench.Op("AddV2", {x, y})},
      {"Gelu", 2, bench.Op("std.Gelu", {x})},
      {"LayerNorm", 2, bench.Op("std.LayerNorm", {x, row_terms, row_terms})},
      {"RmsNorm", 2, bench.Op("std.RmsNorm", {x, row_terms})},
      {"Sum of all", 1, bench.Op("Sum", {x, bench.Ints({0, 1})})},
      {"Sum of rows", 1, bench.Op("Sum", {x, bench.Ints({1})})},
      {"Sum of columns", 1, bench.Op("Sum", {x, bench.Ints({0})})},
      {"Softmax", 2, bench.Op("Softmax", {x})},
      {"Transpose", 2, bench.Op("Transpose", {x, bench.Ints({1, 0})})},
  };
  printf("%s[%ld,%ld]; the target is 85%% of the copy for elementwise ops, norms and sums\n",
         od_dtype_name(dtype), side, side);
  double copy_rate = 0;
  for (const Row &row : rows) {
    const double seconds = Seconds(calls, row.work, bench.Wait());
    const double rate = row.passes * bytes / seconds;
    if (copy_rate == 0) copy_rate = rate;
    printf("  %-22s %10.3f ms %9.1f GB/s %5.0f%%\n", row.name, seconds * 1e3, rate / 1e9,
           100 * rate / copy_rate);
  }
}

void PrintFlops(const char *name, double seconds, double operations) {
  printf("  %-22s %10.3f ms %9.1f GFLOP/s\n", name, seconds * 1e3, operations / seconds / 1e9);
}

void TimeProducts(Bench &bench, BareCuda *bare, od_dtype dtype, int64_t side, int64_t batch,
                  int calls) {
  printf("%s MatMul %ld^3, and Conv2D 3x3 on [%ld,56,56,64]\n", od_dtype_name(dtype), side, batch);
  const auto operations = static_cast<double>(2 * side * side * side);
  const Work product =
      bench.Op("MatMul", {bench.Floats({side, side}, dtype), bench.Floats({side, side}, dtype)});
  const double ours = Seconds(calls, product, bench.Wait());
  PrintFlops("MatMul", ours, operations);
  const void *elements = bench.OnHost({side, side}, dtype)->data;
  if (const Work same = bare && dtype != OD_FLOAT16
                            ? bare->Product(static_cast<int>(side), dtype == OD_BFLOAT16, elements)
                            : nullptr) {
    const double theirs = Seconds(calls, same, bare->Wait());
    PrintFlops("bare cuBLASLt", theirs, operations);
    printf("  MatMul takes %+.1f%% beside it; the target is within 5%%\n",
           100 * (ours / theirs - 1));
  }
  const int64_t strides[] = {1, 1, 1, 1};
  const Work convolution = bench.Op(
      "Conv2D", {bench.Floats({batch, 56, 56, 64}, dtype), bench.Floats({3, 3, 64, 64}, dtype)},
      {od_attr_list("strides", OD_ATTR_INT, 4, strides), od_attr_string("padding", "SAME")});
  PrintFlops("Conv2D", Seconds(calls, convolution, bench.Wait()),
             static_cast<double>(batch) * 2 * 56 * 56 * 64 * 64 * 9);
}

void TimeLaunches(Bench &bench, BareCuda *bare) {
  const Work nothing = [] {};
  const Work add = bench.Op("AddV2", {bench.Floats({4}), bench.Floats({4})});
  const double ours = Seconds(200, add, nothing, bench.Wait());
  printf("Host time to queue AddV2 on four floats\n  %-22s %10.3f us\n", "opdock", ours * 1e6);
  if (const Work launch = bare ? bare->EmptyLaunch() : nullptr) {
    const double theirs = Seconds(200, launch, nothing, bare->Wait());
    printf("  %-22s %10.3f us\n  opdock adds %.3f us; the target is under 1\n",
           "bare cuLaunchKernel", theirs * 1e6, (ours - theirs) * 1e6);
  }
}

}  // namespace

int main(int argc, char **argv) {
  const bool small = argc == 3 && std::string(argv[2]) == "--small";
  if (argc != 2 + small) {
    fprintf(stderr, "usage: timings DEVICE [--small]\n");
    return 2;
  }
  Bench bench(argv[1]);
  const od_device *device = bench.device();
  if (!device) Require(od_errorf(OD_INVALID_ARGUMENT, "name a device other than the CPU"));
  printf("%s: %s\n", device->name, device->description);
  const std::unique_ptr<BareCuda> bare =
      std::string(device->kind) == "cuda" ? BareCuda::Open(device->index) : nullptr;
  for (const od_dtype dtype : {OD_FLOAT32, OD_BFLOAT16})
    TimeBandwidth(bench, dtype, small ? 128 : 8192, small ? 1 : 20);
  // Vulkan's cooperative matrices take float16 only. A software device has time for one dtype.
  for (const od_dtype dtype : {OD_BFLOAT16, OD_FLOAT16, OD_FLOAT32}) {
    TimeProducts(bench, bare.get(), dtype, small ? 64 : 4096, small ? 1 : 32, small ? 1 : 10);
    if (small) break;
  }
  TimeLaunches(bench, bare.get());
  return 0;
}

#include "tests/plugins/cpu/levels.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"

namespace odtest {
namespace {

// In the order of Level.
const struct {
  const char *name, *disabled_features, *plugin;
} kLevels[] = {{"Portable", "avx2,neon", nullptr},
               {"Avx2", "avx512f,avxvnni", nullptr},
               {"Avx512", "avx512vnni,avx512bf16", nullptr},
               {"Avx512Emulated", "avx512f", "tests/plugins/cpu/avx512_emulated.so"},
               {"OpenBlas", "avx2,neon", "plugins/openblas/openblas.so"},
               {"Neon", nullptr, nullptr},
               {"Avx2Dot", "avx512f", nullptr},
               {"Avx512Dot", nullptr, nullptr},
               {"Avx2DotEmulated", "avx512f,avxvnni", "tests/plugins/cpu/avx2_dot_emulated.so"},
               {"Avx512DotEmulated", "avx512f", "tests/plugins/cpu/avx512_dot_emulated.so"}};

bool MachineHas(Level level) {
  if (level == Level::kPortable || level == Level::kOpenBlas) return true;
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return false;
  if (level == Level::kAvx512Dot) return __builtin_cpu_supports("avx512vnni");
  unsigned features = 0, unused = 0;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  if (level == Level::kAvx2Dot) return features & bit_AVXVNNI;
  return level != Level::kAvx512 ||
         (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"));
#else
  return level == Level::kNeon;
#endif
}

struct Mapping {
  char *first;
  size_t bytes;
};

void Unmap(void *user_data) {
  const std::unique_ptr<Mapping> mapping(static_cast<Mapping *>(user_data));
  munmap(mapping->first, mapping->bytes);
}

std::vector<Tensor> RunPrepared(const Context &context, const char *op,
                                const std::vector<Tensor> &inputs, const Attrs &attrs,
                                int constant) {
  std::vector<od_tensor_spec> specs;
  std::vector<const od_tensor *> borrowed;
  for (const Tensor &input : inputs) {
    specs.push_back(od_spec_like(input.get()));
    borrowed.push_back(input.get());
  }
  if (constant >= 0) specs[constant].value = borrowed[constant];
  const Prepared prepared = Prepare(context, op, specs, attrs);
  std::vector<od_tensor *> results(od_prepared_output_count(prepared.get()));
  Require(od_prepared_run(prepared.get(), borrowed.data(), results.data()));
  std::vector<Tensor> outputs(results.size());
  std::transform(results.begin(), results.end(), outputs.begin(), Own);
  return outputs;
}

}  // namespace

int64_t CountOf(const Dims &dims) { return od_shape_product(ShapeOf(dims), 0, ShapeOf(dims).rank); }

void ForEachIndex(const Dims &dims, const std::function<void(const Dims &)> &visit) {
  Dims index(dims.size());
  for (int64_t left = CountOf(dims); left > 0; left--) {
    visit(index);
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
}

Array::Array(od_dtype type, Dims shape, std::vector<double> elements)
    : dtype(type), dims(std::move(shape)), values(std::move(elements)) {
  values.resize(CountOf(dims));
}

int64_t Array::Offset(const Dims &index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < dims.size(); axis++) {
    offset = offset * dims[axis] + (dims[axis] == 1 ? 0 : index[index.size() - dims.size() + axis]);
  }
  return offset;
}

Tensor Array::ToTensor() const {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t bytes = values.size() * od_dtype_size(dtype);
  const size_t readable = (bytes + page - 1) / page * page;
  char *first = static_cast<char *>(
      mmap(nullptr, readable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (first == MAP_FAILED || mprotect(first + readable, page, PROT_NONE)) throw std::bad_alloc();
  od_borrowed borrowed = {};
  borrowed.struct_size = sizeof borrowed;
  borrowed.dtype = dtype;
  borrowed.shape = ShapeOf(dims);
  borrowed.data = first + readable - bytes;
  borrowed.release = Unmap;
  borrowed.user_data = new Mapping{first, readable + page};
  od_tensor *tensor = nullptr;
  Require(od_tensor_borrow(&borrowed, &tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    if (od_dtype_is_floating(dtype)) {
      od_tensor_set_real(tensor, i, values[i]);
    } else {
      od_tensor_set_int(tensor, i, static_cast<int64_t>(values[i]));
    }
  }
  return Own(tensor);
}

Array IntVector(const Dims &values) {
  return {OD_INT32, {ShapeOf(values).rank}, {values.begin(), values.end()}};
}

Array Transposed(const Array &array, const Dims &permutation) {
  Dims dims;
  for (int64_t axis : permutation) dims.push_back(array.dims[axis]);
  Array result(array.dtype, dims);
  Dims source(dims.size());
  ForEachIndex(dims, [&](const Dims &index) {
    for (size_t i = 0; i < index.size(); i++) source[permutation[i]] = index[i];
    result.At(index) = array.At(source);
  });
  return result;
}

od_attr IntsAttr(const char *name, const Dims &values) {
  return od_attr_list(name, OD_ATTR_INT, ShapeOf(values).rank, values.data());
}

double Epsilon(od_dtype dtype) {
  if (dtype == OD_FLOAT16) return 0x1p-10;
  if (dtype == OD_BFLOAT16) return 0x1p-7;
  if (dtype == OD_FLOAT32) return 0x1p-23;
  return dtype == OD_FLOAT64 ? 0x1p-52 : 0;
}

testing::AssertionResult IsClose(const Array &got, const Array &want, double ulps, double scale) {
  const std::string what =
      std::string(od_dtype_name(got.dtype)) + od_shape_format(ShapeOf(got.dims)).text;
  if (got.dtype != want.dtype || got.dims != want.dims) {
    return testing::AssertionFailure() << what << " should be " << od_dtype_name(want.dtype)
                                       << od_shape_format(ShapeOf(want.dims)).text;
  }
  // Below the smallest normal number, values are evenly spaced.
  scale = std::max(
      scale, got.dtype == OD_FLOAT16 ? 0x1p-14 : (got.dtype == OD_FLOAT64 ? 0x1p-1022 : 0x1p-126));
  for (size_t i = 0; i < got.values.size(); i++) {
    const double a = got.values[i], b = want.values[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isinf(a) && od_round_to_dtype(b, got.dtype) == a) continue;
    if (std::isfinite(b) &&
        std::abs(a - b) <= ulps * Epsilon(got.dtype) * std::max(std::abs(b), scale))
      continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << what << " is " << a << ", not " << b;
  }
  return testing::AssertionSuccess();
}

Context MakeLevelContext(Level level, int64_t threads) {
  std::vector<std::string> plugins = {"plugins/std/std.so", "plugins/cpu/cpu.so"};
  od_context_options options = {};
  options.thread_count = threads;
  const auto &chosen = kLevels[static_cast<int>(level)];
  options.disabled_cpu_features = chosen.disabled_features;
  if (chosen.plugin) plugins.emplace_back(chosen.plugin);
  return MakeContext(plugins, options);
}

void LevelTest::SetUp() {
  if (!MachineHas(GetParam())) GTEST_SKIP() << "this CPU lacks the level";
  context_ = MakeLevelContext(GetParam(), 1);
  threaded_ = MakeLevelContext(GetParam(), 3);
}

Array LevelTest::Random(od_dtype dtype, const Dims &dims, double low, double high) {
  const bool is_unsigned = dtype == OD_BOOL || od_dtype_name(dtype)[0] == 'u';
  std::uniform_real_distribution<double> uniform(is_unsigned ? std::max(low, 0.0) : low,
                                                 dtype == OD_BOOL ? 1 : high);
  Array array(dtype, dims);
  for (double &value : array.values) {
    value = uniform(random_);
    value = od_dtype_is_floating(dtype) ? od_round_to_dtype(value, dtype) : std::round(value);
  }
  return array;
}

std::vector<Array> LevelTest::RunAll(const char *op, const std::vector<Array> &inputs,
                                     const Attrs &attrs, int constant) {
  std::vector<Tensor> tensors(inputs.size());
  std::transform(inputs.begin(), inputs.end(), tensors.begin(), std::mem_fn(&Array::ToTensor));
  const std::vector<Tensor> outputs = RunPrepared(context_, op, tensors, attrs, constant);
  const std::vector<Tensor> threaded = RunPrepared(threaded_, op, tensors, attrs, constant);
  std::vector<Array> arrays;
  for (size_t i = 0; i < outputs.size(); i++) {
    const od_tensor *output = outputs[i].get();
    EXPECT_EQ(memcmp(output->data, threaded[i]->data, od_tensor_bytes(output)), 0)
        << op << " depends on the thread count";
    Array &array = arrays.emplace_back(output->dtype, DimsOf(outputs[i]));
    for (int64_t j = 0; j < output->count; j++) array.values[j] = od_tensor_real(output, j);
  }
  return arrays;
}

Array LevelTest::Compute(const char *op, const std::vector<Array> &inputs, const Attrs &attrs,
                         int constant) {
  return RunAll(op, inputs, attrs, constant).at(0);
}

std::string LevelName(const testing::TestParamInfo<Level> &info) {
  return kLevels[static_cast<int>(info.param)].name;
}

}  // namespace odtest

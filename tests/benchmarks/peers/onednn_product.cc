#include "tests/benchmarks/peers/onednn_product.h"

#include <cstring>
#include <dnnl.hpp>

void onednn_product(const ProductOperands &operands, std::function<void()> *out_run) {
  using dnnl::memory;
  using Type = memory::data_type;
  using Tag = memory::format_tag;
  const auto [precision, weights, m, k, n, a_data, b_data, c_data] = operands;
  const Type real = precision == Precision::kBfloat16 ? Type::bf16 : Type::f32;
  const bool is_integer = precision >= Precision::kInteger;
  const Type b_type = is_integer ? Type::s8 : real;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const memory a({{m, k}, is_integer ? Type::u8 : real, Tag::ab}, engine, a_data);
  const memory c({{m, n}, is_integer ? Type::s32 : real, Tag::ab}, engine, c_data);
  memory b({{k, n}, b_type, weights == Weights::kTransposed ? Tag::ba : Tag::ab}, engine, b_data);
  const bool packs = weights == Weights::kPacked;
  const dnnl::matmul::primitive_desc plan(
      engine, a.get_desc(), packs ? memory::desc({k, n}, b_type, Tag::any) : b.get_desc(),
      c.get_desc(), {}, true);
  if (!plan || strstr(plan.impl_info_str(), "ref")) return;
  if (packs) {
    memory packed(plan.weights_desc(), engine);
    dnnl::reorder(b, packed).execute(stream, b, packed);
    b = packed;
  }
  const std::unordered_map<int, memory> arguments = {
      {DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
  *out_run = [=, owner = engine, product = dnnl::matmul(plan)]() mutable {
    product.execute(stream, arguments);
    stream.wait();
  };
}

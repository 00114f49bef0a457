// What onednn_product.so exports.
#ifndef TESTS_BENCHMARKS_PEERS_ONEDNN_PRODUCT_H_
#define TESTS_BENCHMARKS_PEERS_ONEDNN_PRODUCT_H_

#include <cstdint>
#include <functional>

// Packed means in advance, in the layout that the library chooses.
enum class Weights { kPacked, kRowMajor, kTransposed };

// For integers, A is uint8, B is int8 and C is int32. Small ones have a B within ±64.
enum class Precision { kFloat32, kBfloat16, kInteger, kSmallInteger };

struct ProductOperands {
  Precision precision;
  Weights weights;
  int64_t rows, depth, columns;
  void *a, *b, *c;
};

// Sets `out_run` to a call of oneDNN's matmul primitive. It leaves that empty if oneDNN has only
// its reference loops for the product on this processor.
extern "C" void onednn_product(const ProductOperands &operands, std::function<void()> *out_run);

#endif  // TESTS_BENCHMARKS_PEERS_ONEDNN_PRODUCT_H_

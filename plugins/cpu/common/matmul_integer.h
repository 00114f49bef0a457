// MatMulInteger on the low-precision product, and the operations that it fuses:
//
//   y = activation(float32(sum) * scale + addends[0] + addends[1])
//
// Each of them rounds as it would alone.
#ifndef PLUGINS_CPU_COMMON_MATMUL_INTEGER_H_
#define PLUGINS_CPU_COMMON_MATMUL_INTEGER_H_

#include "plugins/cpu/common/elementwise.h"
#include "plugins/cpu/common/lowp_gemm.h"

enum { INTEGER_MOST_TERMS = 3, SMALL_WEIGHT = 64 };

// A float32 tensor that is broadcast to the product.
typedef struct float_term {
  const float *data;
  bool has_rows, has_columns;
} float_term;

// The `context` of a level's `store`, which subtracts the zero points' share from each sum.
typedef struct integer_output {
  const lowp_product *product;
  const od_tensor *a_points, *b_points;  // Or null. They are flipped as their operands are.
  int term_count;                        // The scale is the first. With none, the output is int32.
  float_term terms[INTEGER_MOST_TERMS];
  unary_row_fn activation;  // Or null.
} integer_output;

// A kernel entry's `user_data`.
typedef struct integer_routines {
  const lowp_routines *products;
  const lowp_routines
      *small_products;  // Optional. For the same panels, of weights within ±SMALL_WEIGHT.
  void (*store)(const void *context, const lowp_run *run);
  unary_row_fn gelu, gelu_by_tanh;
} integer_routines;

// The fields of a kernel entry.
#define MATMUL_INTEGER(routines)                                                       \
  .compute = matmul_integer_compute, .create = matmul_integer_create, .destroy = free, \
  .fuse = matmul_integer_fuse, .user_data = &routines

od_status matmul_integer_create(void *user_data, od_node *node, void **out_kernel);
od_status matmul_integer_compute(void *kernel, od_compute *call);
od_status matmul_integer_fuse(void *user_data, od_fusion *fusion);

#endif  // PLUGINS_CPU_COMMON_MATMUL_INTEGER_H_

// MatMul and BatchMatMulV2 on the low-precision product.
#ifndef PLUGINS_CPU_COMMON_MATMUL_BFLOAT16_H_
#define PLUGINS_CPU_COMMON_MATMUL_BFLOAT16_H_

#include "plugins/cpu/common/lowp_gemm.h"
#include "plugins/cpu/common/wide.h"

// A kernel entry's `user_data`.
typedef struct bfloat16_routines {
  const lowp_routines *products;
  const half_routines *halves;
} bfloat16_routines;

// The fields of a kernel entry.
#define BFLOAT16_MATMUL(routines)                                                        \
  .compute = bfloat16_matmul_compute, .create = bfloat16_matmul_create, .destroy = free, \
  .user_data = &routines

od_status bfloat16_matmul_create(void *user_data, od_node *node, void **out_kernel);
od_status bfloat16_matmul_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_MATMUL_BFLOAT16_H_

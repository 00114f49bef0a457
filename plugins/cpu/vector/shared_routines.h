// The routines that one source of a level defines and others use.
#ifndef PLUGINS_CPU_VECTOR_SHARED_ROUTINES_H_
#define PLUGINS_CPU_VECTOR_SHARED_ROUTINES_H_

#include "plugins/cpu/common/gemm.h"
#include "plugins/cpu/common/lowp_gemm.h"
#include "plugins/cpu/common/normalize.h"
#include "plugins/cpu/vector/simd.h"

#define VECTOR_GEMM SIMD_PICK(LEVEL_SYMBOL(gemm_float32), LEVEL_SYMBOL(gemm_float64))
extern const gemm_routines VECTOR_GEMM;

extern const half_routines LEVEL_SYMBOL(halves);
#define HALVES SIMD_PICK(&LEVEL_SYMBOL(halves), NULL)

// Without AVX-512 BF16.
extern const lowp_routines LEVEL_SYMBOL(bfloat16_products);

// Only on x86.
extern const lowp_routines LEVEL_SYMBOL(small_integer_products);

// Two unary_row_fns for float32.
void LEVEL_SYMBOL(gelu_row)(const void *x, void *y, int64_t count, float alpha);
void LEVEL_SYMBOL(gelu_by_tanh_row)(const void *x, void *y, int64_t count, float alpha);

// A softmax_row_fn for float32.
softmax_sums LEVEL_SYMBOL(softmax_row)(const void *input, void *output, int64_t count,
                                       bool takes_log);

#endif  // PLUGINS_CPU_VECTOR_SHARED_ROUTINES_H_

// Vectorised exponentials, logarithms, sines and the activations made of them. They compute in
// float32.
#include "plugins/cpu/vector/functions.h"
#include "plugins/cpu/vector/unary_rows.h"

#define UNARY_OPS(X)                                                                   \
  X(Cos, "x", sine_or_cosine(x, true))                                                 \
  X(Elu, "features", vec_elu(x))                                                       \
  X(Erf, "x", vec_erf(x))                                                              \
  X(Erfc, "x", vec_erfc(x))                                                            \
  X(Exp, "x", vec_exp(x))                                                              \
  X(Log, "x", vec_log(x))                                                              \
  X(Log1p, "x", vec_log1p(x))                                                          \
  X(Selu, "features",                                                                  \
    vec_elu(x) * vec_select(WHERE(x < 0), vec_splat((float)(SELU_SCALE * SELU_ALPHA)), \
                            vec_splat((float)SELU_SCALE)))                             \
  X(Sigmoid, "x", vec_sigmoid(x))                                                      \
  X(Sin, "x", sine_or_cosine(x, false))                                                \
  X(Softplus, "features", vec_softplus(x))                                             \
  X(Tanh, "x", vec_tanh(x))

UNARY_OPS(DEFINE_UNARY_OP)

#define GELU_ROW LEVEL_SYMBOL(gelu_row)
#define GELU_BY_TANH_ROW LEVEL_SYMBOL(gelu_by_tanh_row)
DEFINE_UNARY_AS(extern, GELU_ROW, gelu, vec_gelu(x))
DEFINE_UNARY_AS(extern, GELU_BY_TANH_ROW, gelu_by_tanh,
                (x * vec_sigmoid(x * ((float)GELU_LINEAR + (float)GELU_CUBIC * x * x))))
CHAINED_KERNEL("std.Gelu", GELU({.direct = GELU_ROW, .halves = HALVES},
                                {.direct = GELU_BY_TANH_ROW, .halves = HALVES}));

const chain_op LEVEL_SYMBOL(transcendental_ops)[] = {{"std.Gelu", .unary = GELU_ROW},
                                                     {"std.Gelu:tanh", .unary = GELU_BY_TANH_ROW},
                                                     UNARY_OPS(UNARY_CHAIN_OP){0}};

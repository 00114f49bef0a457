// Vectorised exponentials, logarithms and the activations made of them. float32 only.
#include "plugins/cpu/vector/functions.h"
#include "plugins/cpu/vector/unary_rows.h"

DEFINE_UNARY(elu_row, vec_elu(x))
CHAINED_KERNEL("Elu", UNARY("features", .direct = elu_row));

DEFINE_UNARY(erf_row, vec_erf(x))
CHAINED_KERNEL("Erf", UNARY("x", .direct = erf_row));

DEFINE_UNARY(erfc_row, vec_erfc(x))
CHAINED_KERNEL("Erfc", UNARY("x", .direct = erfc_row));

DEFINE_UNARY(exp_row, vec_exp(x))
CHAINED_KERNEL("Exp", UNARY("x", .direct = exp_row));

DEFINE_UNARY(log_row, vec_log(x))
CHAINED_KERNEL("Log", UNARY("x", .direct = log_row));

DEFINE_UNARY(log1p_row, vec_log1p(x))
CHAINED_KERNEL("Log1p", UNARY("x", .direct = log1p_row));

DEFINE_UNARY(selu_row,
             vec_elu(x) * vec_select(WHERE(x < 0), vec_splat((float)(SELU_SCALE *SELU_ALPHA)),
                                     vec_splat((float)SELU_SCALE)))
CHAINED_KERNEL("Selu", UNARY("features", .direct = selu_row));

DEFINE_UNARY(sigmoid_row, vec_sigmoid(x))
CHAINED_KERNEL("Sigmoid", UNARY("x", .direct = sigmoid_row));

DEFINE_UNARY(softplus_row, vec_softplus(x))
CHAINED_KERNEL("Softplus", UNARY("features", .direct = softplus_row));

DEFINE_UNARY(tanh_row, vec_tanh(x))
CHAINED_KERNEL("Tanh", UNARY("x", .direct = tanh_row));

const chain_op LEVEL_SYMBOL(transcendental_ops)[] = {{"Elu", .unary = elu_row},
                                                     {"Erf", .unary = erf_row},
                                                     {"Erfc", .unary = erfc_row},
                                                     {"Exp", .unary = exp_row},
                                                     {"Log", .unary = log_row},
                                                     {"Log1p", .unary = log1p_row},
                                                     {"Selu", .unary = selu_row},
                                                     {"Sigmoid", .unary = sigmoid_row},
                                                     {"Softplus", .unary = softplus_row},
                                                     {"Tanh", .unary = tanh_row},
                                                     {0}};

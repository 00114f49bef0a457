// Vectorised exponentials, logarithms and the activations made of them. float32 only.
#include "plugins/cpu/vector/functions.h"
#include "plugins/cpu/vector/unary_rows.h"

DEFINE_UNARY(elu_row, vec_elu(x))
VECTOR_KERNEL("Elu", T_REAL, UNARY("features", .direct = elu_row));

DEFINE_UNARY(erf_row, vec_erf(x))
VECTOR_KERNEL("Erf", T_REAL, UNARY("x", .direct = erf_row));

DEFINE_UNARY(erfc_row, vec_erfc(x))
VECTOR_KERNEL("Erfc", T_REAL, UNARY("x", .direct = erfc_row));

DEFINE_UNARY(exp_row, vec_exp(x))
VECTOR_KERNEL("Exp", T_REAL, UNARY("x", .direct = exp_row));

DEFINE_UNARY(log_row, vec_log(x))
VECTOR_KERNEL("Log", T_REAL, UNARY("x", .direct = log_row));

DEFINE_UNARY(log1p_row, vec_log1p(x))
VECTOR_KERNEL("Log1p", T_REAL, UNARY("x", .direct = log1p_row));

DEFINE_UNARY(selu_row,
             vec_elu(x) * vec_select(WHERE(x < 0), vec_splat((float)(SELU_SCALE *SELU_ALPHA)),
                                     vec_splat((float)SELU_SCALE)))
VECTOR_KERNEL("Selu", T_REAL, UNARY("features", .direct = selu_row));

DEFINE_UNARY(sigmoid_row, vec_sigmoid(x))
VECTOR_KERNEL("Sigmoid", T_REAL, UNARY("x", .direct = sigmoid_row));

DEFINE_UNARY(softplus_row, vec_softplus(x))
VECTOR_KERNEL("Softplus", T_REAL, UNARY("features", .direct = softplus_row));

DEFINE_UNARY(tanh_row, vec_tanh(x))
VECTOR_KERNEL("Tanh", T_REAL, UNARY("x", .direct = tanh_row));

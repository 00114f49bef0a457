// Ops that compute each element from the same elements of their inputs.
#include <math.h>

#include "opdock/sdk/elements.h"
#include "sdk/frameworks/onnxruntime/provider/site.h"

static term *primitive(builder *b, site *at) {
  return emit(b, at->rule->primitive, NO_ATTRS, inputs_of(at));
}

// Combines any number of inputs, from the left.
static term *variadic(builder *b, site *at) {
  term *y = at->inputs[0];
  for (int64_t i = 1; i < at->node->input_count; i++)
    y = OP(b, at->rule->primitive, y, at->inputs[i]);
  return y;
}

static term *mean(builder *b, site *at) {
  term *sum = variadic(b, at);
  return OP(b, "RealDiv", sum, like(b, sum, (double)at->node->input_count));
}

static bool is_unsigned(const term *x) { return od_dtype_kind_of(x->dtype) == OD_KIND_UNSIGNED; }

static term *absolute(builder *b, site *at) {
  return is_unsigned(at->inputs[0]) ? at->inputs[0] : primitive(b, at);
}

static term *sign(builder *b, site *at) {
  term *x = at->inputs[0];
  return is_unsigned(x) ? OP(b, "Minimum", x, like(b, x, 1)) : primitive(b, at);
}

static term *modulo(builder *b, site *at) {
  const bool truncates = int_attr(at, "fmod", 0);
  if (!truncates && od_dtype_is_floating(at->inputs[0]->dtype)) return decline_attr(at, "fmod");
  return emit(b, truncates ? "std.TruncateMod" : "FloorMod", NO_ATTRS, inputs_of(at));
}

static bool is_number(const term *x, double value) {
  return x && x->value && x->shape.rank == 0 && od_tensor_real(x->value, 0) == value;
}

// The exponent may have any dtype, and an integer may have a negative or fractional one.
static term *power(builder *b, site *at) {
  term *x = at->inputs[0], *y = at->inputs[1];
  if (is_number(y, 2)) return OP(b, "Square", x);
  if (is_number(y, 3)) return OP(b, "Pow", x, like(b, x, 3));
  const bool is_direct =
      od_dtype_is_floating(x->dtype) &&
      (y->dtype == x->dtype || (y->dtype == OD_FLOAT16 && x->dtype != OD_BFLOAT16));
  const od_dtype wide = is_direct ? x->dtype : OD_FLOAT64;
  return cast(b, OP(b, "Pow", cast(b, x, wide), cast(b, y, wide)), x->dtype);
}

static term *bit_shift(builder *b, site *at) {
  const bool is_left = attr_is(at, "direction", "LEFT");
  if (!is_left && !attr_is(at, "direction", "RIGHT")) return decline_attr(at, "direction");
  return emit(b, is_left ? "std.LeftShift" : "std.RightShift", NO_ATTRS, inputs_of(at));
}

static term *bitwise_not(builder *b, site *at) {
  return OP(b, "std.BitwiseXor", at->inputs[0], like(b, at->inputs[0], -1));
}

static term *is_infinite(builder *b, site *at) {
  term *x = at->inputs[0];
  const bool up = int_attr(at, "detect_positive", 1), down = int_attr(at, "detect_negative", 1);
  if (up && down) return OP(b, "IsInf", x);
  return OP(b, "Equal", x, like(b, x, up ? INFINITY : (down ? -INFINITY : NAN)));
}

// Products fuse with Relu and Relu6.
static term *clip(builder *b, site *at) {
  term *x = at->inputs[0];
  term *lowest = at->inputs[1] ? as_scalar(b, at->inputs[1]) : NULL;
  term *highest = at->inputs[2] ? as_scalar(b, at->inputs[2]) : NULL;
  if (is_number(lowest, 0) && !highest) return OP(b, "Relu", x);
  if (is_number(lowest, 0) && is_number(highest, 6)) return OP(b, "Relu6", x);
  return clamped(b, x, lowest, highest);
}

static term *scaled(builder *b, term *x, double factor) {
  return factor == 1 ? x : OP(b, "Mul", x, like(b, x, factor));
}

static term *negative_part(builder *b, term *x) { return OP(b, "Minimum", x, like(b, x, 0)); }

// x where it is positive, and alpha * (exp(x / width) - 1) elsewhere.
static term *exponential_unit(builder *b, term *x, double alpha, double width) {
  if (alpha == 1 && width == 1) return OP(b, "Elu", x);
  term *below = negative_part(b, x);
  if (width != 1) below = OP(b, "RealDiv", below, like(b, x, width));
  return OP(b, "AddV2", OP(b, "Relu", x), scaled(b, OP(b, "Elu", below), alpha));
}

static term *elu(builder *b, site *at) {
  return exponential_unit(b, at->inputs[0], float_attr(at, "alpha", 1), 1);
}

static term *selu(builder *b, site *at) {
  term *unit = exponential_unit(b, at->inputs[0], float_attr(at, "alpha", 1.6732632), 1);
  return scaled(b, unit, float_attr(at, "gamma", 1.0507010));
}

static term *celu(builder *b, site *at) {
  const double alpha = float_attr(at, "alpha", 1);
  return alpha > 0 ? exponential_unit(b, at->inputs[0], alpha, alpha) : decline_attr(at, "alpha");
}

static term *leaky_relu(builder *b, site *at) {
  const od_attr alpha = od_attr_float("alpha", float_attr(at, "alpha", 0.01));
  return OP_WITH(b, "LeakyRelu", ATTRS(alpha), at->inputs[0]);
}

// The arithmetic form fuses, but would let an infinite slope reach positive elements.
static term *parametric_relu(builder *b, site *at) {
  term *x = at->inputs[0], *slope = at->inputs[1];
  bool is_finite = slope->value;
  for (int64_t i = 0; is_finite && i < slope->value->count; i++)
    is_finite = isfinite(od_tensor_real(slope->value, i));
  if (is_finite) return OP(b, "AddV2", OP(b, "Relu", x), OP(b, "Mul", negative_part(b, x), slope));
  return OP(b, "SelectV2", OP(b, "Less", x, like(b, x, 0)), OP(b, "Mul", x, slope), x);
}

static term *thresholded_relu(builder *b, site *at) {
  term *x = at->inputs[0], *alpha = like(b, x, float_attr(at, "alpha", 1));
  return OP(b, "SelectV2", OP(b, "Greater", x, alpha), x, like(b, x, 0));
}

static term *shrink(builder *b, site *at) {
  term *x = at->inputs[0], *bias = like(b, x, float_attr(at, "bias", 0));
  const double lambda = float_attr(at, "lambd", 0.5);
  if (!od_dtype_is_floating(x->dtype)) return decline(b, "it is not implemented for integers");
  term *is_above = OP(b, "Greater", x, like(b, x, lambda));
  term *upper = OP(b, "SelectV2", is_above, OP(b, "Sub", x, bias), like(b, x, 0));
  return OP(b, "SelectV2", OP(b, "Less", x, like(b, x, -lambda)), OP(b, "AddV2", x, bias), upper);
}

static term *ramp(builder *b, term *x, double alpha, double beta) {
  term *line = OP(b, "AddV2", scaled(b, x, alpha), like(b, x, beta));
  return clamped(b, line, like(b, x, 0), like(b, x, 1));
}

static term *hard_sigmoid(builder *b, site *at) {
  return ramp(b, at->inputs[0], float_attr(at, "alpha", 0.2), float_attr(at, "beta", 0.5));
}

static term *hard_swish(builder *b, site *at) {
  return OP(b, "Mul", at->inputs[0], ramp(b, at->inputs[0], 1.0F / 6, 0.5));
}

static term *swish(builder *b, site *at) {
  const double alpha = float_attr(at, "alpha", at->rule->flags & RULE_MICROSOFT ? 1.702 : 1);
  return OP(b, "Mul", at->inputs[0], OP(b, "Sigmoid", scaled(b, at->inputs[0], alpha)));
}

static term *mish(builder *b, site *at) {
  return OP(b, "Mul", at->inputs[0], OP(b, "Tanh", OP(b, "Softplus", at->inputs[0])));
}

// The output's dtype says all that `to`, or the second input of CastLike, does.
static term *convert(builder *b, site *at) {
  term *x = at->inputs[0];
  const od_dtype dtype = output_dtype(at, 0);
  (void)int_attr(at, "to", 0);
  (void)text_attr(at, "round_mode", "");  // It is only for float8_e8m0fnu, which is declined.
  const bool saturates = int_attr(at, "saturate", 1);
  if (!dtype || dtype == x->dtype) return x;
  if (saturates && (dtype == OD_FLOAT8_E4M3FN || dtype == OD_FLOAT8_E5M2)) {
    const double highest = dtype == OD_FLOAT8_E4M3FN ? 448 : 57344;
    x = cast(b, x, OD_FLOAT32);
    x = clamped(b, x, like(b, x, -highest), like(b, x, highest));
  }
  if ((dtype == OD_INT4 || dtype == OD_UINT4) && od_dtype_is_floating(x->dtype))
    x = OP(b, "Round", cast(b, x, OD_FLOAT64));
  return cast(b, x, dtype);
}

static term *dropout(builder *b, site *at) {
  (void)int_attr(at, "seed", 0);
  (void)float_attr(at, "ratio", 0);
  if (at->inputs[2] && !is_number(at->inputs[2], 0)) return decline(b, "it may be for training");
  if (wants_output(at, 1) && at->node->version >= 12)
    at->outputs[1] = OP(b, "Fill", shape_of(b, at->inputs[0]), number(b, OD_BOOL, 1));
  return at->inputs[0];
}

static term *identity(builder *b, site *at) { return (void)b, at->inputs[0]; }

enum { ONE_STEP = RULE_ELEMENTWISE, STEPS = RULE_ELEMENTWISE | RULE_WIDENS };

const op_rule elementwise_rules[] = {
    {"Abs", 6, 13, ONE_STEP, absolute, "Abs"},
    {"Acos", 7, 22, ONE_STEP, primitive, "std.Acos"},
    {"Acosh", 9, 22, ONE_STEP, primitive, "std.Acosh"},
    {"Add", 7, 14, ONE_STEP, primitive, "AddV2"},
    {"And", 7, 7, ONE_STEP, primitive, "LogicalAnd"},
    {"Asin", 7, 22, ONE_STEP, primitive, "std.Asin"},
    {"Asinh", 9, 22, ONE_STEP, primitive, "std.Asinh"},
    {"Atan", 7, 22, ONE_STEP, primitive, "std.Atan"},
    {"Atanh", 9, 22, ONE_STEP, primitive, "std.Atanh"},
    {"BitShift", 11, 11, ONE_STEP, bit_shift, NULL},
    {"BitwiseAnd", 18, 18, ONE_STEP, primitive, "std.BitwiseAnd"},
    {"BitwiseNot", 18, 18, ONE_STEP, bitwise_not, NULL},
    {"BitwiseOr", 18, 18, ONE_STEP, primitive, "std.BitwiseOr"},
    {"BitwiseXor", 18, 18, ONE_STEP, primitive, "std.BitwiseXor"},
    {"Cast", 9, 25, ONE_STEP, convert, NULL},
    {"CastLike", 15, 25, RULE_ANY_LAYOUT, convert, NULL},
    {"Ceil", 6, 13, ONE_STEP, primitive, "Ceil"},
    {"Celu", 12, 12, STEPS, celu, NULL},
    {"Clip", 11, 13, ONE_STEP, clip, NULL},
    {"Cos", 7, 22, ONE_STEP, primitive, "Cos"},
    {"Cosh", 9, 22, ONE_STEP, primitive, "std.Cosh"},
    {"Div", 7, 14, ONE_STEP, primitive, "RealDiv"},
    {"Dropout", 10, 22, RULE_ANY_LAYOUT, dropout, NULL},
    {"Elu", 6, 22, STEPS, elu, NULL},
    {"Equal", 7, 19, ONE_STEP, primitive, "Equal"},
    {"Erf", 9, 13, ONE_STEP, primitive, "Erf"},
    {"Exp", 6, 13, ONE_STEP, primitive, "Exp"},
    {"Floor", 6, 13, ONE_STEP, primitive, "Floor"},
    {"Greater", 7, 13, ONE_STEP, primitive, "Greater"},
    {"GreaterOrEqual", 12, 16, ONE_STEP, primitive, "GreaterEqual"},
    {"HardSigmoid", 6, 22, STEPS, hard_sigmoid, NULL},
    {"HardSwish", 14, 22, STEPS, hard_swish, NULL},
    {"Identity", 1, 25, RULE_ANY_LAYOUT, identity, NULL},
    {"IsInf", 10, 20, ONE_STEP, is_infinite, NULL},
    {"IsNaN", 9, 20, ONE_STEP, primitive, "IsNan"},
    {"LeakyRelu", 6, 16, ONE_STEP, leaky_relu, NULL},
    {"Less", 7, 13, ONE_STEP, primitive, "Less"},
    {"LessOrEqual", 12, 16, ONE_STEP, primitive, "LessEqual"},
    {"Log", 6, 13, ONE_STEP, primitive, "Log"},
    {"Max", 8, 13, ONE_STEP, variadic, "Maximum"},
    {"Mean", 8, 13, STEPS, mean, "AddV2"},
    {"Min", 8, 13, ONE_STEP, variadic, "Minimum"},
    {"Mish", 18, 22, STEPS, mish, NULL},
    {"Mod", 10, 13, ONE_STEP, modulo, NULL},
    {"Mul", 7, 14, ONE_STEP, primitive, "Mul"},
    {"Neg", 6, 13, ONE_STEP, primitive, "Neg"},
    {"Not", 1, 1, ONE_STEP, primitive, "LogicalNot"},
    {"Or", 7, 7, ONE_STEP, primitive, "LogicalOr"},
    {"Pow", 7, 15, ONE_STEP, power, NULL},
    {"PRelu", 7, 16, ONE_STEP, parametric_relu, NULL},
    {"QuickGelu", 1, 1, STEPS | RULE_MICROSOFT, swish, NULL},
    {"Reciprocal", 6, 13, ONE_STEP, primitive, "Reciprocal"},
    {"Relu", 6, 14, ONE_STEP, primitive, "Relu"},
    {"Round", 11, 22, ONE_STEP, primitive, "Round"},
    {"Selu", 6, 22, STEPS, selu, NULL},
    {"Shrink", 9, 9, STEPS, shrink, NULL},
    {"Sigmoid", 6, 13, ONE_STEP, primitive, "Sigmoid"},
    {"Sign", 9, 13, ONE_STEP, sign, "Sign"},
    {"Sin", 7, 22, ONE_STEP, primitive, "Sin"},
    {"Sinh", 9, 22, ONE_STEP, primitive, "std.Sinh"},
    {"Softplus", 1, 22, ONE_STEP, primitive, "Softplus"},
    {"Softsign", 1, 22, ONE_STEP, primitive, "Softsign"},
    {"Sqrt", 6, 13, ONE_STEP, primitive, "Sqrt"},
    {"Sub", 7, 14, ONE_STEP, primitive, "Sub"},
    {"Sum", 8, 13, STEPS, variadic, "AddV2"},
    {"Swish", 24, 24, STEPS, swish, NULL},
    {"Tan", 7, 22, ONE_STEP, primitive, "std.Tan"},
    {"Tanh", 6, 13, ONE_STEP, primitive, "Tanh"},
    {"ThresholdedRelu", 10, 22, STEPS, thresholded_relu, NULL},
    {"Where", 9, 16, ONE_STEP, primitive, "SelectV2"},
    {"Xor", 7, 7, ONE_STEP, primitive, "NotEqual"},
    {0}};

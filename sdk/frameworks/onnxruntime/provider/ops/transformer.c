// The layers of a transformer. The norms and GELU are spelled out where their standard op does not
// fit the node, or the device has no kernel for it.
#include <math.h>

#include "sdk/frameworks/onnxruntime/provider/ops/normalization.h"

// Whether an operand is left out, or is a vector for the last axis of x.
static bool fits_rows(const term *operand, const term *x) {
  if (!operand) return true;
  const int64_t length = known_size(operand, 0), width = known_size(x, -1);
  return operand->dtype == x->dtype && operand->shape.rank == 1 &&
         (length > 1 || (length == 1 && width == 1));
}

static bool has_whole_op(builder *b, const site *at, const char *op, int64_t axis) {
  const term *x = at->inputs[0];
  return (axis == -1 || (axis >= 0 && axis == x->shape.rank - 1)) && fits_rows(at->inputs[1], x) &&
         fits_rows(at->inputs[2], x) && has_kernel(b, op, x->dtype);
}

static term *axes_from(builder *b, const term *x, int64_t axis) {
  const int64_t rank = rank_of(b, x);
  return axis_range(b, resolve_axis(b, axis, rank), rank);
}

// Statistics are computed in float32 or more, whatever `stash_type` would allow.
static term *widened(builder *b, term *x) {
  return x->dtype == OD_FLOAT64 ? x : cast(b, x, OD_FLOAT32);
}

static term *scale_and_shift(builder *b, const site *at, term *y) {
  y = combined(b, "Mul", y, cast(b, at->inputs[1], y->dtype));
  if (at->inputs[2]) y = combined(b, "AddV2", y, cast(b, at->inputs[2], y->dtype));
  return cast(b, y, output_dtype(at, 0));
}

static term *layer_norm(builder *b, site *at) {
  term *x = at->inputs[0];
  const int64_t axis = int_attr(at, "axis", -1);
  const double epsilon = float_attr(at, "epsilon", 1e-5);
  (void)int_attr(at, "stash_type", 1);
  standard_score score;
  if (has_whole_op(b, at, "std.LayerNorm", axis)) {
    score.y = emit(b, "std.LayerNorm", ATTRS(od_attr_float("epsilon", epsilon)), inputs_of(at));
    score.mean = nth_output(b, score.y, 1);
    score.inverse_deviation = nth_output(b, score.y, 2);
  } else {
    score = standardize(b, widened(b, x), axes_from(b, x, axis), epsilon);
    score.y = scale_and_shift(b, at, score.y);
  }
  if (wants_output(at, 1)) at->outputs[1] = cast(b, score.mean, output_dtype(at, 1));
  if (wants_output(at, 2)) at->outputs[2] = cast(b, score.inverse_deviation, output_dtype(at, 2));
  return score.y;
}

static term *rms_norm(builder *b, site *at) {
  const int64_t axis = int_attr(at, "axis", -1);
  const double epsilon = float_attr(at, "epsilon", 1e-5);
  (void)int_attr(at, "stash_type", 1);
  if (has_whole_op(b, at, "std.RmsNorm", axis))
    return emit(b, "std.RmsNorm", ATTRS(od_attr_float("epsilon", epsilon)), inputs_of(at));
  term *x = widened(b, at->inputs[0]);
  term *factor = inverse_root_mean_square(b, x, axes_from(b, x, axis), epsilon);
  return scale_and_shift(b, at, combined(b, "Mul", x, factor));
}

// The rule's primitive is the default of `approximate`. A second input is a bias.
static term *gelu(builder *b, site *at) {
  term *x = at->inputs[1] ? OP(b, "AddV2", at->inputs[0], at->inputs[1]) : at->inputs[0];
  const char *form = text_attr(at, "approximate", at->rule->primitive);
  if (has_kernel(b, "std.Gelu", x->dtype))
    return OP_WITH(b, "std.Gelu", ATTRS(od_attr_string("approximate", form)), x);
  term *wide = widened(b, x), *step;
  if (strcmp(form, "none") == 0) {
    step = OP(b, "Erf", OP(b, "Mul", wide, like(b, wide, M_SQRT1_2)));
  } else if (strcmp(form, "tanh") == 0) {
    term *cube = OP(b, "Mul", OP(b, "Square", wide), wide);
    term *inner = OP(b, "AddV2", wide, OP(b, "Mul", cube, like(b, wide, 0.044715)));
    step = OP(b, "Tanh", OP(b, "Mul", inner, like(b, wide, M_2_SQRTPI * M_SQRT1_2)));
  } else {
    return decline_attr(at, "approximate");
  }
  term *half = OP(b, "Mul", wide, like(b, wide, 0.5));
  return cast(b, OP(b, "Mul", half, OP(b, "AddV2", step, like(b, wide, 1))), x->dtype);
}

static term *rotary_embedding(builder *b, site *at) {
  const attr_list attrs =
      ATTRS(od_attr_bool("interleaved", int_attr(at, "interleaved", 0)),
            od_attr_int("rotary_embedding_dim", int_attr(at, "rotary_embedding_dim", 0)),
            od_attr_int("num_heads", int_attr(at, "num_heads", 0)));
  return emit(b, "std.RotaryEmbedding", attrs, inputs_of(at));
}

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static const int64_t swap_heads_and_tokens[] = {0, 2, 1, 3};

// From [batch, tokens, heads * size] to [batch, heads, tokens, size], unless it is that already.
static term *with_heads(builder *b, term *x, int64_t heads) {
  if (rank_of(b, x) != 3) return x;
  term *count = VECTOR(b, heads), *size = OP(b, "RealDiv", sizes_of(b, x, 2, 3), count);
  term *split = OP(b, "Reshape", x, joined(b, 0, TERMS(sizes_of(b, x, 0, 2), count, size)));
  return transposed(b, split, swap_heads_and_tokens);
}

static term *without_heads(builder *b, term *y) {
  term *width = OP(b, "Mul", sizes_of(b, y, 1, 2), sizes_of(b, y, 3, 4));
  return OP(b, "Reshape", transposed(b, y, swap_heads_and_tokens),
            joined(b, 0, TERMS(sizes_of(b, y, 0, 1), sizes_of(b, y, 2, 3), width)));
}

// From opset 24 on, a mask may stop short of the last keys, which are then hidden.
static term *covering_keys(builder *b, term *mask, term *key) {
  const int64_t rank = rank_of(b, mask);
  if (known_size(mask, -1) >= 0 && known_size(mask, -1) == known_size(key, 2)) return mask;
  term *missing = OP(b, "Sub", size_of(b, key, 2), size_of(b, mask, -1));
  term *pads = joined(b, 0, TERMS(repeated(b, 2 * rank - 1, 0), OP(b, "Pack", missing)));
  return OP(b, "PadV2", mask, OP(b, "Reshape", pads, VECTOR(b, rank, 2)),
            like(b, mask, mask->dtype == OD_BOOL ? 0 : -INFINITY));
}

static term *both(builder *b, term *mask, term *other) {
  return mask ? OP(b, "LogicalAnd", mask, other) : other;
}

// A query that sees no key, as under left padding, gives zeros in ONNX Runtime.
static term *without_blind_queries(builder *b, term *y) {
  term *log_sums = nth_output(b, y, 1);
  term *is_blind = OP(b, "Equal", log_sums, like(b, log_sums, -INFINITY));
  return OP(b, "SelectV2", OP(b, "ExpandDims", is_blind, integer(b, -1)), like(b, y, 0), y);
}

static term *attention(builder *b, site *at) {
  term **in = at->inputs;
  const int64_t groups = int_attr(at, "kv_num_heads", 0);
  term *query = with_heads(b, in[QUERY], int_attr(at, "q_num_heads", 0));
  term *key = with_heads(b, in[KEY], groups), *value = with_heads(b, in[VALUE], groups);
  at->outputs[1] = key = in[PAST_KEY] ? joined(b, 2, TERMS(in[PAST_KEY], key)) : key;
  at->outputs[2] = value = in[PAST_VALUE] ? joined(b, 2, TERMS(in[PAST_VALUE], value)) : value;
  term *given = in[MASK] && at->node->version >= 24 ? covering_keys(b, in[MASK], key) : in[MASK];
  term *mask = given && given->dtype == OD_BOOL ? given : NULL, *bias = mask ? NULL : given;
  bool is_causal = int_attr(at, "is_causal", 0);
  term *keys = in[LENGTHS] || in[PAST_KEY] ? positions_below(b, size_of(b, key, 2)) : NULL;
  if (in[LENGTHS] && is_causal) return decline(b, "is_causal is not implemented with lengths");
  if (in[LENGTHS]) mask = both(b, mask, OP(b, "Less", keys, along_axis(b, in[LENGTHS], 0, 4)));
  if (is_causal && in[PAST_KEY]) {
    term *places =
        OP(b, "AddV2", positions_below(b, size_of(b, query, 2)), size_of(b, in[PAST_KEY], 2));
    mask = both(b, mask, OP(b, "LessEqual", keys, along_axis(b, places, 0, 2)));
    is_causal = false;
  }
  const double scale = float_attr(at, "scale", NAN);
  if (scale == 0) return decline_attr(at, "scale");
  (void)int_attr(at, "qk_matmul_output_mode", 0);  // That output is declined.
  (void)int_attr(at, "softmax_precision", 0);      // It is never less than float32.
  term *y = OP_WITH(
      b, "std.Attention",
      ATTRS(od_attr_bool("is_causal", is_causal), od_attr_float("scale", isnan(scale) ? 0 : scale),
            od_attr_float("softcap", float_attr(at, "softcap", 0))),
      query, key, value, mask, bias);
  if (mask || bias) y = without_blind_queries(b, y);
  return in[QUERY]->shape.rank == 3 ? without_heads(b, y) : y;
}

enum { MICROSOFT_GELU = RULE_ELEMENTWISE | RULE_MICROSOFT };

// ONNX Runtime's own LayerNormalization, of version 1, became ONNX's.
const op_rule transformer_rules[] = {{"Attention", 23, 24, RULE_HEAVY, attention, NULL},
                                     {"BiasGelu", 1, 1, MICROSOFT_GELU, gelu, "none"},
                                     {"FastGelu", 1, 1, MICROSOFT_GELU, gelu, "tanh"},
                                     {"Gelu", 1, 1, MICROSOFT_GELU, gelu, "none"},
                                     {"Gelu", 20, 20, RULE_ELEMENTWISE, gelu, "none"},
                                     {"LayerNormalization", 1, 17, 0, layer_norm, NULL},
                                     {"RMSNormalization", 23, 23, 0, rms_norm, NULL},
                                     {"RotaryEmbedding", 23, 23, 0, rotary_embedding, NULL},
                                     {"SimplifiedLayerNormalization", 1, 1, 0, rms_norm, NULL},
                                     {0}};

// Ops that rescale a tensor by statistics of its axes or channels.
#include "sdk/frameworks/onnxruntime/provider/ops/normalization.h"

term *inverse_root_mean_square(builder *b, term *x, term *axes, double epsilon) {
  term *mean = reduced(b, "Mean", mapped(b, "Square", x), axes, true);
  return mapped(b, "Rsqrt", combined(b, "AddV2", mean, like(b, x, epsilon)));
}

standard_score standardize(builder *b, term *x, term *axes, double epsilon) {
  standard_score score = {.mean = reduced(b, "Mean", x, axes, true)};
  term *centered = combined(b, "Sub", x, score.mean);
  score.inverse_deviation = inverse_root_mean_square(b, centered, axes, epsilon);
  score.y = combined(b, "Mul", centered, score.inverse_deviation);
  return score;
}

static term *by_channel(builder *b, const char *op, term *x, term *entries) {
  return combined(b, op, x, along_axis(b, cast(b, entries, x->dtype), 1, rank_of(b, x)));
}

// The second and third inputs are a scale and a bias for each channel.
static term *affine(builder *b, const site *at, term *x) {
  return by_channel(b, "AddV2", by_channel(b, "Mul", x, at->inputs[1]), at->inputs[2]);
}

// These are the steps that a product can fuse with.
static term *batch_norm(builder *b, site *at) {
  term *x = at->inputs[0], *variance = cast(b, at->inputs[4], x->dtype);
  (void)float_attr(at, "momentum", 0);
  if (int_attr(at, "training_mode", 0)) return decline_attr(at, "training_mode");
  term *epsilon = like(b, x, float_attr(at, "epsilon", 1e-5));
  at->inputs[1] = OP(b, "RealDiv", cast(b, at->inputs[1], x->dtype),
                     OP(b, "Sqrt", OP(b, "AddV2", variance, epsilon)));
  return affine(b, at, by_channel(b, "Sub", x, at->inputs[3]));
}

static term *instance_norm(builder *b, site *at) {
  term *x = at->inputs[0], *axes = axis_range(b, 2, rank_of(b, x));
  return affine(b, at, standardize(b, x, axes, float_attr(at, "epsilon", 1e-5)).y);
}

// The channel axis is split where it is stored, so the layout is kept.
static term *group_norm(builder *b, site *at) {
  const int64_t rank = rank_of(b, at->inputs[0]), groups = int_attr(at, "num_groups", 1);
  const layout order = layout_of(at->inputs[0]);
  const int64_t channel = position_in(&order, 1), batch = position_in(&order, 0);
  (void)int_attr(at, "stash_type", 1);  // It is never computed in less than float32.
  if (rank < 2 || rank == OD_DIMS_MAX_RANK) return decline(b, "its input has an unusable rank");
  term *x = into_layout(b, at->inputs[0], &order), *count = VECTOR(b, groups);
  term *width = OP(b, "RealDiv", sizes_of(b, x, channel, channel + 1), count);
  term *shape = joined(
      b, 0, TERMS(sizes_of(b, x, 0, channel), count, width, sizes_of(b, x, channel + 1, rank)));
  od_dims axes = {0};
  for (int64_t axis = 0; axis <= rank; axis++) {
    if (axis != channel && axis != batch + (batch > channel)) axes.dims[axes.rank++] = axis;
  }
  term *y = standardize(b, OP(b, "Reshape", x, shape), vector(b, axes.rank, axes.dims),
                        float_attr(at, "epsilon", 1e-5))
                .y;
  return affine(b, at, from_layout(b, OP(b, "Reshape", y, shape_of(b, x)), &order));
}

static term *lp_norm(builder *b, site *at) {
  term *x = at->inputs[0], *axes = VECTOR(b, int_attr(at, "axis", -1));
  const int64_t p = int_attr(at, "p", 2);
  if (p != 1 && p != 2) return decline_attr(at, "p");
  term *sum = reduced(b, "Sum", mapped(b, p == 1 ? "Abs" : "Square", x), axes, true);
  return combined(b, "DivNoNan", x, p == 1 ? sum : mapped(b, "Sqrt", sum));
}

// The mean of the neighbouring channels' squares is a pooling of the channels as a row of pixels.
static term *local_response_norm(builder *b, site *at) {
  const int64_t rank = rank_of(b, at->inputs[0]), size = int_attr(at, "size", 1);
  if (size < 1 || rank < 2) return decline_attr(at, "size");
  const layout order = channels_last(rank);
  term *x = into_layout(b, at->inputs[0], &order);
  term *rows =
      OP(b, "Reshape", OP(b, "Square", x),
         joined(b, 0, TERMS(VECTOR(b, -1, 1), sizes_of(b, x, rank - 1, rank), VECTOR(b, 1))));
  const int64_t pads[] = {0, 0, 0, 0, (size - 1) / 2, size / 2, 0, 0};
  const int64_t window[] = {1, 1, size, 1}, strides[] = {1, 1, 1, 1};
  term *padded = OP(b, "Pad", rows, integers(b, OD_INT64, od_shape_of(2, (int64_t[]){4, 2}), pads));
  term *mean = OP_WITH(
      b, "AvgPool",
      ATTRS(od_attr_list("ksize", OD_ATTR_INT, 4, window),
            od_attr_list("strides", OD_ATTR_INT, 4, strides), od_attr_string("padding", "VALID")),
      padded);
  term *scaled = OP(b, "Mul", OP(b, "Reshape", mean, shape_of(b, x)),
                    like(b, x, float_attr(at, "alpha", 1e-4)));
  term *base = OP(b, "AddV2", scaled, like(b, x, float_attr(at, "bias", 1)));
  term *factor = OP(b, "Pow", base, like(b, x, -float_attr(at, "beta", 0.75)));
  return from_layout(b, OP(b, "Mul", x, factor), &order);
}

// Hardmax has no op of its own.
static term *along_last_axis(builder *b, const char *op, term *x) {
  if (op) return OP(b, op, x);
  term *last = integer(b, -1), *largest = OP(b, "ExpandDims", OP(b, "ArgMax", x, last), last);
  return cast(b, OP(b, "Equal", largest, positions_below(b, size_of(b, x, -1))), x->dtype);
}

// Before opset 13, a row is all the axes from `axis` on.
static term *softmax(builder *b, site *at) {
  term *x = at->inputs[0];
  const char *op = at->rule->primitive;
  const bool flattens = at->node->version < 13;
  int64_t axis = int_attr(at, "axis", flattens ? 1 : -1);
  if (axis == -1 && x->shape.rank < 0) return along_last_axis(b, op, x);
  const int64_t rank = rank_of(b, x);
  axis = resolve_axis(b, axis, rank);
  if (flattens && axis < rank - 1)
    return OP(b, "Reshape", along_last_axis(b, op, flattened(b, x, axis)), shape_of(b, x));
  const layout order = with_axis_last(layout_of(x), rank, axis);
  return from_layout(b, along_last_axis(b, op, into_layout(b, x, &order)), &order);
}

enum { STEPS = RULE_ANY_LAYOUT | RULE_WIDENS };

const op_rule normalization_rules[] = {
    {"BatchNormalization", 9, 15, STEPS, batch_norm, NULL},
    {"GroupNormalization", 21, 21, STEPS, group_norm, NULL},
    {"Hardmax", 1, 13, 0, softmax, NULL},
    {"InstanceNormalization", 6, 22, STEPS, instance_norm, NULL},
    {"LogSoftmax", 1, 13, 0, softmax, "LogSoftmax"},
    {"LpNormalization", 1, 22, STEPS, lp_norm, NULL},
    {"LRN", 1, 13, RULE_WINDOW | RULE_WIDENS, local_response_norm, NULL},
    {"Softmax", 1, 13, 0, softmax, "Softmax"},
    {0}};

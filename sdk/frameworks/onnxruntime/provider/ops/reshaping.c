// Ops that read shapes, make tensors from them, or give the same elements another arrangement.
#include "opdock/sdk/elements.h"
#include "sdk/frameworks/onnxruntime/provider/site.h"

// A position among `rank` axes that may count from the end, and stops at either end.
static int64_t clamp_position(int64_t position, int64_t rank) {
  if (position < 0) position += rank;
  return position < 0 ? 0 : (position > rank ? rank : position);
}

static term *shape(builder *b, site *at) {
  term *x = at->inputs[0];
  const int64_t begin = int_attr(at, "start", 0), end = int_attr(at, "end", INT64_MAX);
  const int64_t rank = x->shape.rank;
  if (rank >= 0) return sizes_of(b, x, clamp_position(begin, rank), clamp_position(end, rank));
  return sliced(b, shape_of(b, x), begin, end);
}

static term *size(builder *b, site *at) {
  return OP(b, "Prod", shape_of(b, at->inputs[0]), integer(b, 0));
}

// A zero stands for the input's size along that axis.
static term *with_copied_sizes(builder *b, term *x, term *sizes) {
  od_dims known = known_entries(sizes);
  bool needs_shape = known.rank < 0;
  for (int64_t axis = 0; axis < known.rank; axis++) {
    if (known.dims[axis] != 0) continue;
    known.dims[axis] = known_size(x, axis);
    needs_shape |= known.dims[axis] < 0;
  }
  if (!needs_shape) return vector(b, known.rank, known.dims);
  // The Reshape carries out a pending Transpose anyway. Measuring its source instead would give
  // that tensor a second reader, and keep its kernel from fusing the Transpose.
  if (x->source && !x->sizes)
    x->sizes = OP_WITH(b, "Shape", ATTRS(od_attr_type("out_type", OD_INT64)), x);
  const int64_t length = known_size(sizes, 0);
  term *own;
  if (length >= 0 && x->shape.rank >= length) {
    own = sizes_of(b, x, 0, length);
  } else if (length >= 0 && length <= OD_DIMS_MAX_RANK && x->shape.rank >= 0) {
    own = joined(b, 0, TERMS(shape_of(b, x), repeated(b, length - x->shape.rank, 0)));
  } else {
    own = joined(b, 0, TERMS(shape_of(b, x), repeated(b, OD_DIMS_MAX_RANK, 0)));
    own = OP(b, "Slice", own, VECTOR(b, 0), shape_of(b, sizes));
  }
  return OP(b, "SelectV2", OP(b, "Equal", sizes, integer(b, 0)), own, sizes);
}

static term *reshape(builder *b, site *at) {
  term *x = at->inputs[0], *sizes = at->inputs[1];
  return OP(b, "Reshape", x, int_attr(at, "allowzero", 0) ? sizes : with_copied_sizes(b, x, sizes));
}

static term *flatten(builder *b, site *at) {
  const int64_t rank = rank_of(b, at->inputs[0]), axis = int_attr(at, "axis", 1);
  return flattened(b, at->inputs[0], axis == rank ? axis : resolve_axis(b, axis, rank));
}

static term *as_vector(builder *b, term *axes) {
  return axes->shape.rank == 0 ? OP(b, "ExpandDims", axes, integer(b, 0)) : axes;
}

// A vector of `rank` entries: zero at each of the axes, and one elsewhere.
static term *others_than(builder *b, term *axes, int64_t rank) {
  return spread(b, repeated(b, rank, 1), axes, repeated(b, length_of(b, axes), 0));
}

static term *squeeze(builder *b, site *at) {
  term *x = at->inputs[0], *axes = ints_operand(at, "axes", 1);
  const od_dims known = axes ? known_entries(axes) : (od_dims){0};
  if (axes && known.rank == 0) return decline(b, "an empty list of axes is ambiguous");
  if (!axes || known.rank > 0) {
    const od_attr listed = od_attr_list("squeeze_dims", OD_ATTR_INT, known.rank, known.dims);
    return OP_WITH(b, "Squeeze", ATTRS(listed), x);
  }
  axes = as_vector(b, axes);
  const int64_t rank = rank_of(b, x), count = length_of(b, axes);
  if (!count || count > rank) return decline(b, "it has no axes, or too many");
  term *kept =
      OP(b, "Reshape", OP(b, "Where", others_than(b, axes, rank)), VECTOR(b, rank - count));
  return OP(b, "Reshape", x, OP(b, "GatherV2", shape_of(b, x), kept, integer(b, 0)));
}

static term *unsqueeze(builder *b, site *at) {
  term *x = at->inputs[0], *axes = as_vector(b, ints_operand(at, "axes", 1));
  const od_dims known = known_entries(axes);
  if (known.rank == 1) return OP(b, "ExpandDims", x, integer(b, known.dims[0]));
  const int64_t rank = rank_of(b, x) + length_of(b, axes);
  term *is_old = others_than(b, axes, rank);
  const od_dims marks = known_entries(is_old);
  for (int64_t axis = 0; axis < marks.rank; axis++) {
    if (!marks.dims[axis]) x = OP(b, "ExpandDims", x, integer(b, axis));
  }
  if (marks.rank >= 0) return x;
  // Each old axis picks its size from the shape, and each new one the 1 that is put before it.
  term *picks = OP(b, "Mul", OP(b, "Cumsum", is_old, integer(b, 0)), is_old);
  term *choices = joined(b, 0, TERMS(VECTOR(b, 1), shape_of(b, x)));
  return OP(b, "Reshape", x, OP(b, "GatherV2", choices, picks, integer(b, 0)));
}

static term *transpose(builder *b, site *at) {
  term *x = at->inputs[0];
  od_dims perm = ints_attr(at, "perm");
  if (x->shape.rank < 0 && perm.rank >= 0)
    return OP(b, "Transpose", x, vector(b, perm.rank, perm.dims));
  const int64_t rank = rank_of(b, x);
  uint64_t seen = 0;
  for (int64_t axis = 0; axis < rank; axis++) {
    if (perm.rank < 0) perm.dims[axis] = rank - 1 - axis;
    if (perm.dims[axis] >= 0 && perm.dims[axis] < rank) seen |= UINT64_C(1) << perm.dims[axis];
  }
  if ((perm.rank >= 0 && perm.rank != rank) || __builtin_popcountll(seen) != rank)
    return decline_attr(at, "perm");
  term *y = transposed(b, x, perm.dims);
  y->keeps_layout |= !b->error && wants_output(at, 0) && at->node->outputs[0]->reaches_window;
  return y;
}

static term *concat(builder *b, site *at) {
  const layout order = common_layout(inputs_of(at));
  for (int64_t i = 0; i < at->node->input_count; i++) {
    if (order.rank >= 0 && at->inputs[i]->shape.rank != order.rank)
      return decline(b, "the ranks of its inputs differ");
    at->inputs[i] = into_layout(b, at->inputs[i], &order);
  }
  const int64_t axis = position_in(&order, int_attr(at, "axis", 0));
  return from_layout(b, joined(b, axis, inputs_of(at)), &order);
}

// All parts but the last have the size of an equal share, rounded up.
static term *uneven_shares(builder *b, term *whole, int64_t count) {
  term *share = OP(b, "RealDiv", OP(b, "AddV2", whole, integer(b, count - 1)), integer(b, count));
  return joined(b, 0, TERMS(OP(b, "Fill", VECTOR(b, count - 1), share), VECTOR(b, -1)));
}

static term *split(builder *b, site *at) {
  const layout order = layout_of(at->inputs[0]);
  const int64_t axis = position_in(&order, int_attr(at, "axis", 0)), count = at->node->output_count;
  if (int_attr(at, "num_outputs", count) != count) return decline_attr(at, "num_outputs");
  term *x = into_layout(b, at->inputs[0], &order), *sizes = ints_operand(at, "split", 1);
  term *position = number(b, OD_INT32, (double)axis);
  if (!sizes && at->node->version >= 18) sizes = uneven_shares(b, size_of(b, x, axis), count);
  const attr_list attrs = ATTRS(od_attr_int("num_split", count));
  term *first = sizes ? OP_WITH(b, "SplitV", attrs, x, sizes, position)
                      : OP_WITH(b, "Split", attrs, position, x);
  for (int64_t i = 0; i < count; i++)
    at->outputs[i] = from_layout(b, nth_output(b, first, i), &order);
  return at->outputs[0];
}

static term *with_leading_ones(builder *b, term *sizes, int64_t count) {
  return count > 0 ? joined(b, 0, TERMS(repeated(b, count, 1), sizes)) : sizes;
}

// The input and the shape broadcast against each other.
static term *expand(builder *b, site *at) {
  term *x = at->inputs[0];
  const int64_t rank = rank_of(b, x), length = length_of(b, at->inputs[1]);
  term *asked = with_leading_ones(b, at->inputs[1], rank - length);
  if (!rank) return OP(b, "BroadcastTo", x, asked);
  term *own = with_leading_ones(b, shape_of(b, x), length - rank);
  term *sizes = OP(b, "SelectV2", OP(b, "Equal", asked, integer(b, 1)), own, asked);
  return OP(b, "BroadcastTo", x, sizes);
}

static term *tile(builder *b, site *at) { return emit(b, "Tile", NO_ATTRS, inputs_of(at)); }

// In the mode CRD the block is inside each channel, and for DepthToSpace it must be outside.
static term *blocks_first(builder *b, term *x, int64_t block) {
  term *area = OP(b, "Square", VECTOR(b, block));
  term *channels = OP(b, "RealDiv", sizes_of(b, x, 3, 4), area);
  term *cells = OP(b, "Reshape", x, joined(b, 0, TERMS(sizes_of(b, x, 0, 3), channels, area)));
  return OP(b, "Reshape", OP(b, "Transpose", cells, VECTOR(b, 0, 1, 2, 4, 3)), shape_of(b, x));
}

static term *move_blocks(builder *b, site *at) {
  const layout order = channels_last(4);
  const int64_t block = int_attr(at, "blocksize", 1);
  const bool is_inside = attr_is(at, "mode", "CRD");
  if (!is_inside && strcmp(text_attr(at, "mode", "DCR"), "DCR") != 0)
    return decline_attr(at, "mode");
  if (rank_of(b, at->inputs[0]) != 4) return decline(b, "its input must have four axes");
  if (block == 1) return at->inputs[0];
  term *x = into_layout(b, at->inputs[0], &order);
  if (is_inside) x = blocks_first(b, x, block);
  term *y = OP_WITH(b, at->rule->primitive, ATTRS(od_attr_int("block_size", block)), x);
  return from_layout(b, y, &order);
}

static term *constant_of_shape(builder *b, site *at) {
  term *value = tensor_attr(at, "value");
  return OP(b, "Fill", at->inputs[0], value ? as_scalar(b, value) : number(b, OD_FLOAT32, 0));
}

// A limit that lies behind the start gives no elements.
static term *range(builder *b, site *at) {
  term *start = as_scalar(b, at->inputs[0]), *limit = as_scalar(b, at->inputs[1]);
  term *delta = as_scalar(b, at->inputs[2]);
  term *goes_up = OP(b, "Greater", delta, like(b, delta, 0));
  term *end =
      OP(b, "SelectV2", goes_up, OP(b, "Maximum", start, limit), OP(b, "Minimum", start, limit));
  return OP(b, "Range", start, end, delta);
}

const op_rule reshaping_rules[] = {
    {"Concat", 4, 13, RULE_ANY_LAYOUT, concat, NULL},
    {"ConstantOfShape", 9, 25, 0, constant_of_shape, NULL},
    {"DepthToSpace", 1, 13, RULE_WINDOW, move_blocks, "DepthToSpace"},
    {"Expand", 8, 13, 0, expand, NULL},
    {"Flatten", 1, 25, 0, flatten, NULL},
    {"Range", 11, 11, 0, range, NULL},
    {"Reshape", 5, 25, 0, reshape, NULL},
    {"Shape", 1, 25, 0, shape, NULL},
    {"Size", 1, 25, 0, size, NULL},
    {"SpaceToDepth", 1, 13, RULE_WINDOW, move_blocks, "SpaceToDepth"},
    {"Split", 2, 18, RULE_ANY_LAYOUT, split, NULL},
    {"Squeeze", 1, 25, 0, squeeze, NULL},
    {"Tile", 6, 13, 0, tile, NULL},
    {"Transpose", 1, 25, 0, transpose, NULL},
    {"Unsqueeze", 1, 25, 0, unsqueeze, NULL},
    {0}};

#include "sdk/frameworks/onnxruntime/provider/algebra.h"

enum { LONGEST_VECTOR = 2 * OD_DIMS_MAX_RANK };

int64_t rank_of(builder *b, const term *x) {
  if (x->shape.rank >= 0) return x->shape.rank;
  return (void)decline(b, "the rank of an input is unknown"), 0;
}

int64_t resolve_axis(builder *b, int64_t axis, int64_t rank) {
  int64_t resolved = 0;
  return succeeds(b, od_axis_resolve(axis, rank, "axis", &resolved)) ? resolved : 0;
}

int64_t known_size(const term *x, int64_t axis) {
  if (axis < 0) axis += x->shape.rank;
  return axis >= 0 && axis < x->shape.rank ? x->shape.dims[axis] : OD_UNKNOWN_DIM;
}

int64_t length_of(builder *b, const term *entries) {
  const int64_t length = known_size(entries, 0);
  if (entries->shape.rank == 1 && length >= 0 && length <= LONGEST_VECTOR) return length;
  return (void)decline(b, "an input is not known to be a vector of a fixed length"), 0;
}

od_dims known_entries(const term *entries) {
  od_dims known = {.rank = OD_UNKNOWN_RANK};
  if (!entries->value || entries->value->count > OD_DIMS_MAX_RANK) return known;
  for (known.rank = 0; known.rank < entries->value->count; known.rank++)
    known.dims[known.rank] = od_tensor_int(entries->value, known.rank);
  return known;
}

term *shape_of(builder *b, term *x) {
  if (x->sizes) return x->sizes;
  term *sizes;
  if (od_shape_is_known(x->shape)) {
    sizes = vector(b, x->shape.rank, x->shape.dims);
  } else if (x->source) {
    sizes = OP(b, "GatherV2", shape_of(b, x->source), vector(b, x->shape.rank, x->permutation),
               integer(b, 0));
  } else {
    sizes = OP_WITH(b, "Shape", ATTRS(od_attr_type("out_type", OD_INT64)), x);
  }
  if (!b->error) x->sizes = sizes;
  return sizes;
}

term *sizes_of(builder *b, term *x, int64_t begin, int64_t end) {
  if (begin >= end) return vector(b, 0, NULL);
  if (end <= x->shape.rank && od_shape_is_known(od_shape_of(end - begin, x->shape.dims + begin)))
    return vector(b, end - begin, x->shape.dims + begin);
  if (begin == 0 && end == x->shape.rank) return shape_of(b, x);
  return sliced(b, shape_of(b, x), begin, end);
}

term *size_of(builder *b, term *x, int64_t axis) {
  if (known_size(x, axis) >= 0) return integer(b, known_size(x, axis));
  const od_attr shrinks = od_attr_int("shrink_axis_mask", 1);
  term *position = VECTOR(b, axis);
  return OP_WITH(b, "StridedSlice", ATTRS(shrinks), shape_of(b, x), position, position,
                 VECTOR(b, 1));
}

term *repeated(builder *b, int64_t count, int64_t value) {
  return OP(b, "Fill", VECTOR(b, count), integer(b, value));
}

term *spread(builder *b, term *defaults, term *axes, term *entries) {
  if (!axes && length_of(b, entries) == known_size(defaults, 0)) return entries;
  if (!axes) axes = axis_range(b, 0, length_of(b, entries));
  return OP(b, "std.ScatterElements", defaults, axes, cast(b, entries, defaults->dtype));
}

term *joined(builder *b, int64_t axis, term_list parts) {
  if (parts.count == 1) return parts.items[0];
  term **inputs = NEW(b, term *, parts.count + 1);
  if (!inputs) return &b->failed;
  for (int64_t i = 0; i < parts.count; i++) inputs[i] = parts.items[i];
  inputs[parts.count] = integer(b, axis);
  return emit(b, "ConcatV2", NO_ATTRS, (term_list){inputs, parts.count + 1});
}

term *sliced(builder *b, term *x, int64_t begin, int64_t end) {
  return OP(b, "StridedSlice", x, VECTOR(b, begin), VECTOR(b, end), VECTOR(b, 1));
}

term *flattened(builder *b, term *x, int64_t axis) {
  term *zero = integer(b, 0);
  term *rows = OP(b, "Prod", sizes_of(b, x, 0, axis), zero);
  term *columns = OP(b, "Prod", sizes_of(b, x, axis, rank_of(b, x)), zero);
  // A constant shape lets the graph know the size that is known.
  if (columns->value && od_tensor_int(columns->value, 0) > 0) rows = integer(b, -1);
  return OP(b, "Reshape", x, OP(b, "Pack", rows, columns));
}

term *as_scalar(builder *b, term *x) {
  return x->shape.rank == 0 ? x : OP(b, "Reshape", x, vector(b, 0, NULL));
}

term *squeezed(builder *b, term *x, int64_t axis) {
  return OP_WITH(b, "Squeeze", ATTRS(od_attr_list("squeeze_dims", OD_ATTR_INT, 1, &axis)), x);
}

term *along_axis(builder *b, term *entries, int64_t axis, int64_t rank) {
  if (axis >= rank - 1) return entries;
  term *shape = joined(b, 0, TERMS(VECTOR(b, -1), repeated(b, rank - 1 - axis, 1)));
  return OP(b, "Reshape", entries, shape);
}

term *positions_below(builder *b, term *limit) {
  return OP(b, "Range", integer(b, 0), limit, integer(b, 1));
}

term *cast(builder *b, term *x, od_dtype dtype) {
  if (!x || x->dtype == dtype) return x;
  const layout order = layout_of(x);
  term *y = OP_WITH(b, "Cast", ATTRS(od_attr_type("DstT", dtype)), into_layout(b, x, &order));
  return from_layout(b, y, &order);
}

term *clamped(builder *b, term *x, term *lowest, term *highest) {
  if (lowest) x = OP(b, "Maximum", x, lowest);
  return highest ? OP(b, "Minimum", x, highest) : x;
}

// What is left of a layout when the stored positions in the bit set `gone` are dropped.
static layout without_positions(const layout *order, uint64_t gone) {
  layout left = {0};
  for (int64_t i = 0; i < order->rank; i++) {
    if (gone >> i & 1) continue;
    for (int64_t k = 0; k < order->rank; k++)
      left.dims[left.rank] += !(gone >> k & 1) && order->dims[k] < order->dims[i];
    left.rank++;
  }
  return left;
}

term *reduced(builder *b, const char *op, term *x, term *axes, bool keeps_axes) {
  const attr_list attrs = ATTRS(od_attr_bool("keep_dims", keeps_axes));
  const od_dims named = known_entries(axes);
  const int64_t rank = x->shape.rank;
  if (named.rank < 0 || rank < 0) return OP_WITH(b, op, attrs, x, axes);
  layout order = layout_of(x);
  uint64_t gone = 0;  // An axis may be named twice.
  for (int64_t i = 0; i < named.rank; i++)
    gone |= UINT64_C(1) << position_in(&order, resolve_axis(b, named.dims[i], rank));
  od_dims positions = {0};
  for (int64_t i = 0; i < rank; i++) {
    if (gone >> i & 1) positions.dims[positions.rank++] = i;
  }
  term *y =
      OP_WITH(b, op, attrs, into_layout(b, x, &order), vector(b, positions.rank, positions.dims));
  if (!keeps_axes && order.rank >= 0) order = without_positions(&order, gone);
  return from_layout(b, y, &order);
}

term *axis_range(builder *b, int64_t begin, int64_t end) {
  if (begin >= end) return vector(b, 0, NULL);
  return OP(b, "Range", integer(b, begin), integer(b, end), integer(b, 1));
}

term *mapped(builder *b, const char *op, term *x) {
  const layout order = layout_of(x);
  return from_layout(b, OP(b, op, into_layout(b, x, &order)), &order);
}

term *combined(builder *b, const char *op, term *x, term *y) {
  const layout order = common_layout(TERMS(x, y));
  return from_layout(b, OP(b, op, into_layout(b, x, &order), into_layout(b, y, &order)), &order);
}

term *ensured(builder *b, term *x, od_shape shape) {
  bool is_known = shape.rank < 0 || x->shape.rank == shape.rank;
  for (int64_t axis = 0; is_known && axis < shape.rank; axis++)
    is_known = shape.dims[axis] < 0 || shape.dims[axis] == x->shape.dims[axis];
  return is_known ? x : OP_WITH(b, "EnsureShape", ATTRS(od_attr_shape("shape", shape)), x);
}

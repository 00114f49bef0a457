#include "sdk/frameworks/onnxruntime/provider/layout.h"

static bool is_identity(int64_t rank, const int64_t *permutation) {
  for (int64_t axis = 0; axis < rank; axis++) {
    if (permutation[axis] != axis) return false;
  }
  return true;
}

static layout inverse_of(int64_t rank, const int64_t *permutation) {
  layout inverse = {.rank = rank};
  for (int64_t axis = 0; axis < rank; axis++) inverse.dims[permutation[axis]] = axis;
  return inverse;
}

static term *defer_transpose(builder *b, term *source, const int64_t *permutation) {
  const int64_t rank = source->shape.rank;
  od_dims shape = {.rank = rank};
  for (int64_t axis = 0; axis < rank; axis++)
    shape.dims[axis] = source->shape.dims[permutation[axis]];
  term *made = source->value ? OP(b, "Transpose", source, vector(b, rank, permutation))
                             : new_term(b, source->dtype, od_dims_shape(&shape));
  if (b->error) return made;
  if (!source->value) made->source = source;
  made->permutation = permutation;
  made->is_on_host = source->is_on_host;
  made->is_dequantized = source->is_dequantized;
  made->next_transpose = source->transposes;
  source->transposes = made;
  return made;
}

term *transposed(builder *b, term *x, const int64_t *permutation) {
  const int64_t rank = x->shape.rank;
  int64_t *whole = NEW(b, int64_t, rank < 0 ? 0 : rank);
  if (!whole) return &b->failed;
  term *source = x->source ? x->source : x;
  for (int64_t axis = 0; axis < rank; axis++)
    whole[axis] = x->source ? x->permutation[permutation[axis]] : permutation[axis];
  if (is_identity(rank, whole)) return source;
  for (term *known = source->transposes; known; known = known->next_transpose) {
    if (memcmp(known->permutation, whole, (size_t)rank * sizeof *whole) == 0) return known;
  }
  return defer_transpose(b, source, whole);
}

layout layout_of(const term *x) {
  return x->source && x->keeps_layout ? inverse_of(x->shape.rank, x->permutation) : PLAIN_LAYOUT;
}

layout common_layout(term_list inputs) {
  layout found = PLAIN_LAYOUT;
  int64_t highest = 0;
  for (int64_t i = 0; i < inputs.count; i++) {
    const term *x = inputs.items[i];
    if (!x) continue;
    if (x->shape.rank < 0) return PLAIN_LAYOUT;
    if (x->shape.rank > highest) highest = x->shape.rank;
    if (found.rank < 0) found = layout_of(x);
  }
  return found.rank == highest ? found : PLAIN_LAYOUT;
}

layout with_axis_last(layout base, int64_t rank, int64_t axis) {
  layout moved = {0};
  for (int64_t i = 0; i < rank; i++) {
    const int64_t each = base.rank < 0 ? i : base.dims[i];
    if (each != axis) moved.dims[moved.rank++] = each;
  }
  if (moved.rank < rank) moved.dims[moved.rank++] = axis;
  return moved;
}

int64_t position_in(const layout *order, int64_t axis) {
  for (int64_t i = 0; i < order->rank; i++) {
    if (order->dims[i] == axis || order->dims[i] == axis + order->rank) return i;
  }
  return axis;
}

term *into_layout(builder *b, term *x, const layout *order) {
  if (!x || order->rank < 0 || x->shape.rank == 0 || is_identity(order->rank, order->dims))
    return x;
  while (x->shape.rank > 0 && x->shape.rank < order->rank)
    x = OP(b, "ExpandDims", x, integer(b, 0));
  if (x->shape.rank != order->rank) return decline(b, "an input has an unexpected rank");
  return transposed(b, x, order->dims);
}

term *from_layout(builder *b, term *y, const layout *order) {
  if (order->rank < 0 || is_identity(order->rank, order->dims)) return y;
  if (y->shape.rank != order->rank) return decline(b, "the rank of a result is unknown");
  term *x = transposed(b, y, inverse_of(order->rank, order->dims).dims);
  x->keeps_layout = !b->error;
  return x;
}

term *entries_in_layout(builder *b, term *entries, const layout *order) {
  if (order->rank < 0) return entries;
  return OP(b, "GatherV2", entries, vector(b, order->rank, order->dims), integer(b, 0));
}

// Pad, in any layout.
#include "sdk/frameworks/onnxruntime/provider/site.h"

// Vectors with an entry for each stored axis.
typedef struct margins {
  term *before, *after;
} margins;

static bool is_known_zero(const term *entries, int64_t axis) {
  return entries->value && od_tensor_int(entries->value, axis) == 0;
}

// Negative margins cut elements off, before any are added. What is left of them is not negative.
static term *crop(builder *b, term *x, margins *pads) {
  term *zero = integer(b, 0);
  term *front = OP(b, "Minimum", pads->before, zero), *back = OP(b, "Minimum", pads->after, zero);
  bool is_needed = false;
  for (int64_t axis = 0; axis < x->shape.rank; axis++)
    is_needed |= !is_known_zero(front, axis) || !is_known_zero(back, axis);
  if (!is_needed) return x;
  *pads = (margins){OP(b, "Sub", pads->before, front), OP(b, "Sub", pads->after, back)};
  return OP(b, "StridedSlice", x, OP(b, "Neg", front),
            OP(b, "Maximum", OP(b, "AddV2", shape_of(b, x), back), zero),
            repeated(b, x->shape.rank, 1));
}

// Pads each axis by picking its elements again, at positions that are clamped or wrap round.
static term *pad_by_gathering(builder *b, term *x, margins pads, bool wraps) {
  for (int64_t axis = 0, rank = x->shape.rank; axis < rank; axis++) {
    if (is_known_zero(pads.before, axis) && is_known_zero(pads.after, axis)) continue;
    term *size = size_of(b, x, axis), *one = integer(b, 1);
    term *first = OP(b, "Neg", as_scalar(b, sliced(b, pads.before, axis, axis + 1)));
    term *limit = OP(b, "AddV2", size, as_scalar(b, sliced(b, pads.after, axis, axis + 1)));
    term *positions = OP(b, "Range", first, limit, one);
    positions = wraps ? OP(b, "FloorMod", positions, size)
                      : clamped(b, positions, integer(b, 0), OP(b, "Sub", size, one));
    x = OP(b, "GatherV2", x, positions, integer(b, axis));
  }
  return x;
}

static bool is_zero_bits(const term *x) {
  static const char zeros[sizeof(int64_t)];
  return x->value && memcmp(x->value->data, zeros, od_tensor_bytes(x->value)) == 0;
}

// A convolution fuses with Pad, but not with PadV2.
static term *pad_stored(builder *b, site *at, term *x, margins pads) {
  const char *mode = text_attr(at, "mode", "constant");
  const bool wraps = strcmp(mode, "wrap") == 0;
  if (wraps || strcmp(mode, "edge") == 0) return pad_by_gathering(b, x, pads, wraps);
  term *pairs = OP_WITH(b, "Pack", ATTRS(od_attr_int("axis", 1)), pads.before, pads.after);
  if (strcmp(mode, "reflect") == 0)
    return OP_WITH(b, "MirrorPad", ATTRS(od_attr_string("mode", "REFLECT")), x, pairs);
  if (strcmp(mode, "constant") != 0) return decline_attr(at, "mode");
  term *value = at->inputs[2] ? as_scalar(b, at->inputs[2]) : NULL;
  return !value || is_zero_bits(value) ? OP(b, "Pad", x, pairs) : OP(b, "PadV2", x, pairs, value);
}

static term *pad(builder *b, site *at) {
  term *given = at->inputs[1], *axes = at->inputs[3];
  const int64_t rank = rank_of(b, at->inputs[0]), count = axes ? length_of(b, axes) : rank;
  const layout order = layout_of(at->inputs[0]);
  given = ensured(b, given, od_shape_of(1, &(int64_t){2 * count}));
  term *zeros = repeated(b, rank, 0);
  margins pads = {
      entries_in_layout(b, spread(b, zeros, axes, sliced(b, given, 0, count)), &order),
      entries_in_layout(b, spread(b, zeros, axes, sliced(b, given, count, 2 * count)), &order)};
  term *x = crop(b, into_layout(b, at->inputs[0], &order), &pads);
  return from_layout(b, pad_stored(b, at, x, pads), &order);
}

const op_rule padding_rules[] = {{"Pad", 11, 25, RULE_ANY_LAYOUT, pad, NULL}, {0}};

// Ops that combine, search or scan the elements along some axes.
#include "opdock/sdk/elements.h"
#include "sdk/frameworks/onnxruntime/provider/site.h"

typedef struct reduction {
  term *axes;  // Null if there is nothing to reduce.
  bool keeps_axes;
} reduction;

static reduction read_reduction(builder *b, site *at) {
  reduction how = {ints_operand(at, "axes", 1), int_attr(at, "keepdims", 1)};
  const bool may_skip = int_attr(at, "noop_with_empty_axes", 0);
  if (how.axes && (how.axes->shape.rank == 0 || length_of(b, how.axes) > 0)) return how;
  term *x = at->inputs[0];
  term *rank = x->shape.rank < 0 ? OP(b, "Rank", x) : integer(b, x->shape.rank);
  how.axes = may_skip ? NULL : positions_below(b, cast(b, rank, OD_INT64));
  return how;
}

static term *apply(builder *b, const char *op, term *x, reduction how) {
  return how.axes ? reduced(b, op, x, how.axes, how.keeps_axes) : x;
}

static term *reduce(builder *b, site *at) {
  const char *op = at->rule->primitive;
  if (at->inputs[0]->dtype == OD_BOOL) op = strcmp(op, "Max") == 0 ? "Any" : "All";
  return apply(b, op, at->inputs[0], read_reduction(b, at));
}

// The sum of a function of each element.
static term *reduce_mapped(builder *b, site *at) {
  return apply(b, "Sum", mapped(b, at->rule->primitive, at->inputs[0]), read_reduction(b, at));
}

static term *reduce_l2(builder *b, site *at) { return mapped(b, "Sqrt", reduce_mapped(b, at)); }

static term *reduce_log_sum(builder *b, site *at) { return mapped(b, "Log", reduce(b, at)); }

// The largest element is taken out first, so that nothing overflows, unless it is infinite.
static term *reduce_log_sum_exp(builder *b, site *at) {
  term *x = at->inputs[0];
  const reduction how = read_reduction(b, at), kept = {how.axes, true};
  term *largest = apply(b, "Max", x, kept);
  term *shift = OP(b, "SelectV2", OP(b, "IsFinite", largest), largest, like(b, x, 0));
  term *sum = apply(b, "Sum", mapped(b, "Exp", combined(b, "Sub", x, shift)), kept);
  term *y = combined(b, "AddV2", mapped(b, "Log", sum), shift);
  return how.keeps_axes ? y : apply(b, "Sum", y, how);
}

static term *global_pool(builder *b, site *at) {
  term *x = at->inputs[0];
  return reduced(b, at->rule->primitive, x, axis_range(b, 2, rank_of(b, x)), true);
}

static term *arg_extreme(builder *b, site *at) {
  term *x = at->inputs[0];
  const int64_t axis = int_attr(at, "axis", 0);
  const bool is_last = int_attr(at, "select_last_index", 0);
  term *searched = is_last ? OP(b, "ReverseV2", x, VECTOR(b, axis)) : x;
  term *y = OP(b, at->rule->primitive, searched, integer(b, axis));
  if (is_last) y = OP(b, "Sub", OP(b, "Sub", size_of(b, x, axis), integer(b, 1)), y);
  return int_attr(at, "keepdims", 1) ? OP(b, "ExpandDims", y, integer(b, axis)) : y;
}

// Reverses the order of values, and is its own inverse. For integers it cannot overflow.
static term *mirrored(builder *b, term *x) {
  return od_dtype_is_floating(x->dtype) ? OP(b, "Neg", x) : OP(b, "Sub", like(b, x, -1), x);
}

static term *top_k(builder *b, site *at) {
  const int64_t rank = rank_of(b, at->inputs[0]);
  const layout order =
      with_axis_last(PLAIN_LAYOUT, rank, resolve_axis(b, int_attr(at, "axis", -1), rank));
  const bool is_largest = int_attr(at, "largest", 1);
  (void)int_attr(at, "sorted", 1);  // A sorted result serves for both.
  term *x = into_layout(b, at->inputs[0], &order);
  term *values = OP_WITH(b, "TopKV2", ATTRS(od_attr_type("index_type", OD_INT64)),
                         is_largest ? x : mirrored(b, x), as_scalar(b, at->inputs[1]));
  at->outputs[1] = from_layout(b, nth_output(b, values, 1), &order);
  return from_layout(b, is_largest ? values : mirrored(b, values), &order);
}

static term *cumulative_sum(builder *b, site *at) {
  const attr_list attrs = ATTRS(od_attr_bool("exclusive", int_attr(at, "exclusive", 0)),
                                od_attr_bool("reverse", int_attr(at, "reverse", 0)));
  return OP_WITH(b, "Cumsum", attrs, at->inputs[0], as_scalar(b, at->inputs[1]));
}

enum { STEPS = RULE_ANY_LAYOUT | RULE_WIDENS };

const op_rule reduction_rules[] = {
    {"ArgMax", 1, 13, 0, arg_extreme, "ArgMax"},
    {"ArgMin", 1, 13, 0, arg_extreme, "ArgMin"},
    {"CumSum", 11, 14, 0, cumulative_sum, NULL},
    {"GlobalAveragePool", 1, 22, RULE_ANY_LAYOUT, global_pool, "Mean"},
    {"GlobalMaxPool", 1, 22, RULE_ANY_LAYOUT, global_pool, "Max"},
    {"ReduceL1", 1, 18, RULE_ANY_LAYOUT, reduce_mapped, "Abs"},
    {"ReduceL2", 1, 18, STEPS, reduce_l2, "Square"},
    {"ReduceLogSum", 1, 18, STEPS, reduce_log_sum, "Sum"},
    {"ReduceLogSumExp", 1, 18, STEPS, reduce_log_sum_exp, NULL},
    {"ReduceMax", 1, 20, RULE_ANY_LAYOUT, reduce, "Max"},
    {"ReduceMean", 1, 18, RULE_ANY_LAYOUT, reduce, "Mean"},
    {"ReduceMin", 1, 20, RULE_ANY_LAYOUT, reduce, "Min"},
    {"ReduceProd", 1, 18, RULE_ANY_LAYOUT, reduce, "Prod"},
    {"ReduceSum", 1, 13, RULE_ANY_LAYOUT, reduce, "Sum"},
    {"ReduceSumSquare", 1, 18, STEPS, reduce_mapped, "Square"},
    {"TopK", 10, 24, 0, top_k, NULL},
    {0}};

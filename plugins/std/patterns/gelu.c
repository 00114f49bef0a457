// Recognises GELU: 0.5 x (1 + erf(x / √2)), 0.5 x erfc(-x / √2), and its approximation with tanh.
#include <math.h>

#include "plugins/std/patterns/formula.h"
#include "plugins/std/patterns/patterns.h"

enum { X, GATE };  // The variables. The gate is the anchor's result.

#define TANH_LINEAR (M_2_SQRTPI * M_SQRT1_2)
#define TANH_CUBIC (TANH_LINEAR * 0.044715)

// x is read at least twice, so it is the first such tensor before the anchor.
static od_tensor_id find_x(const match *found) {
  od_node *node = found->fusion->anchor;
  for (int depth = 0; depth < MOST_MATCHED_NODES; depth++) {
    const int side = node->input_count == 2 && od_node_input_value(node, 0);
    const od_tensor_id tensor = input_of(found, node, side);
    if (od_fusion_reader_count(found->fusion, tensor) > 1) return tensor;
    node = source_of(found, node, side);
    if (!is_arithmetic(node)) break;
  }
  return OD_NO_TENSOR;
}

od_status recognize_gelu(void *user_data, od_fusion *fusion) {
  (void)user_data;
  od_node *anchor = fusion->anchor;
  const od_dtype dtype = anchor->output_dtypes[0];
  const bool is_tanh = is_op(anchor, "Tanh"), is_erfc = is_op(anchor, "Erfc");
  const formula argument = is_tanh ? (formula){{{TANH_LINEAR, {[X] = 1}}, {TANH_CUBIC, {[X] = 3}}}}
                                   : (formula){{{is_erfc ? -M_SQRT1_2 : M_SQRT1_2, {[X] = 1}}}};
  const formula result = {{{0.5, {[X] = 1, [GATE] = 1}}, {is_erfc ? 0 : 0.5, {[X] = 1}}}};

  expansion inner = {.match = match_begin(fusion), .given_count = 2, .count = 2};
  const od_tensor_id x = inner.variables[X] = find_x(&inner.match);
  inner.variables[GATE] = output_of(&inner.match, anchor);
  formula found;
  if (x == OD_NO_TENSOR || !expand(&inner, source_of(&inner.match, anchor, 0), &found) ||
      !formulas_agree(&found, &argument, dtype)) {
    return OD_OK;
  }
  od_node *ends[MOST_DESCENDANTS];
  const int end_count = find_descendants(&inner.match, ends);
  for (int i = 0; i < end_count; i++) {
    expansion whole = inner;
    if (!expand(&whole, ends[i], &found) || !formulas_agree(&found, &result, dtype)) continue;
    const od_attr approximate = od_attr_string("approximate", is_tanh ? "tanh" : "none");
    od_tensor_id y;
    OD_TRY(od_fusion_add(fusion, "std.Gelu", &approximate, 1, &x, 1, &y));
    return od_fusion_replace(fusion, whole.match.nodes, whole.match.count, y, 0);
  }
  return OD_OK;
}

#include "plugins/std/patterns/keras_mask.h"

enum { QUERY_AXIS = 2, KEY_AXIS = 3 };

static bool is_all(od_node *node, int64_t input, int64_t wanted) {
  const od_tensor *value = od_node_input_value(node, input);
  for (int64_t i = 0; value && i < value->count; i++) {
    if (od_tensor_int(value, i) != wanted) return false;
  }
  return value && value->count;
}

static bool take_shape(match *found, od_node *node, od_tensor_id scores) {
  return match_take_op(found, node, "Shape") && input_of(found, node, 0) == scores;
}

static bool take_slice(match *found, od_node *node, int64_t shrunk, int64_t added, int64_t whole) {
  return match_take_op(found, node, "StridedSlice") && is_all(node, 3, 1) &&
         od_node_int(node, "shrink_axis_mask") == shrunk &&
         od_node_int(node, "new_axis_mask") == added && od_node_int(node, "begin_mask") == whole &&
         od_node_int(node, "end_mask") == whole && !od_node_int(node, "ellipsis_mask");
}

// shape(scores)[axis]
static bool take_size(match *found, od_node *node, od_tensor_id scores, int64_t axis) {
  return take_slice(found, node, 1, 0, 0) && is_all(node, 1, axis) &&
         take_shape(found, source_of(found, node, 0), scores);
}

// band_part(ones(queries, keys), -1, 0)[None, None, :, :]
static bool take_triangle(match *found, od_node *node, od_tensor_id scores) {
  if (!take_slice(found, node, 0, 0x3, 0xc)) return false;
  od_node *band = source_of(found, node, 0);
  if (!match_take_op(found, band, "MatrixBandPart") || !is_all(band, 1, -1) || !is_all(band, 2, 0))
    return false;
  od_node *ones = source_of(found, band, 0);
  if (!match_take_op(found, ones, "Fill") || !is_all(ones, 1, 1)) return false;
  od_node *sizes = source_of(found, ones, 0);
  return match_take_op(found, sizes, "Pack") && sizes->input_count == 2 &&
         take_size(found, source_of(found, sizes, 0), scores, QUERY_AXIS) &&
         take_size(found, source_of(found, sizes, 1), scores, KEY_AXIS);
}

static bool take_ones(match *found, od_node *node, od_tensor_id scores) {
  return match_take_op(found, node, "Fill") && is_all(node, 1, 1) &&
         take_shape(found, source_of(found, node, 0), scores);
}

// Keras starts from the ones, and joins each other part on the right.
mask_parts take_keras_mask(match *found, od_tensor_id mask, od_tensor_id scores) {
  match whole = *found;
  mask_parts parts = {OD_NO_TENSOR, false};
  od_node *node = od_fusion_producer(found->fusion, mask);
  for (; match_take_op(&whole, node, "LogicalAnd"); node = source_of(&whole, node, 0)) {
    match with_triangle = whole;
    if (take_triangle(&with_triangle, source_of(&whole, node, 1), scores)) {
      whole = with_triangle;
      parts.is_causal = true;
    } else if (parts.rest == OD_NO_TENSOR) {
      parts.rest = input_of(&whole, node, 1);
    } else {
      break;
    }
  }
  if (!take_ones(&whole, node, scores)) return (mask_parts){mask, false};
  *found = whole;
  return parts;
}

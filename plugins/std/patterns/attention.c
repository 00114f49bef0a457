// Recognises attention from its Softmax: a product, a scale, a bias and a mask before it, and a
// product after it. The operands have rank 3 or 4, and any order of axes.
#include <math.h>

#include "opdock/sdk/elements.h"
#include "plugins/std/patterns/keras_mask.h"
#include "plugins/std/patterns/patterns.h"

enum { QUERY, KEY, VALUE, MASK, BIAS, INPUT_COUNT };
enum { RANK = 4 };  // Of the op's operands. Those of rank 3 get a batch of one.

// A tensor, and for each axis of its transpose the axis of the tensor that it is.
typedef struct permuted {
  od_tensor_id tensor;
  int64_t axes[RANK];
} permuted;

typedef struct attention {
  match match;
  int64_t rank;
  permuted operands[VALUE + 1];
  permuted result;  // Of the op's output.
  od_tensor_id bias;
  mask_parts mask;
  bool is_mask_inverted;
  double scale, mask_value;
} attention;

// A product as an Einsum: a letter for each axis of its inputs and of its output.
typedef struct product_labels {
  char inputs[2][RANK + 1];
  char output[RANK + 1];
} product_labels;

// False unless it is a product whose operands both have the rank of its output.
static bool read_labels(od_node *node, int64_t rank, product_labels *out) {
  const bool is_einsum = is_op(node, "Einsum");
  if (!(is_einsum || is_op(node, "BatchMatMulV2")) || node->input_count != 2) return false;
  for (int side = 0; side < 2; side++) {
    const int64_t known = od_node_input_shape(node, side).rank;
    if (known != rank && !is_einsum) return false;
  }
  *out = (product_labels){0};
  if (is_einsum) {
    const char *equation = od_node_string(node, "equation");
    if (strlen(equation) != (size_t)(3 * rank + 3) || equation[rank] != ',' ||
        equation[2 * rank + 1] != '-' || strpbrk(equation, ". ")) {
      return false;
    }
    memcpy(out->inputs[0], equation, (size_t)rank);
    memcpy(out->inputs[1], equation + rank + 1, (size_t)rank);
    memcpy(out->output, equation + 2 * rank + 3, (size_t)rank);
    return true;
  }
  const int64_t first = RANK - rank;
  memcpy(out->inputs[0], &(od_node_bool(node, "adj_x") ? "abki" : "abik")[first], (size_t)rank);
  memcpy(out->inputs[1], &(od_node_bool(node, "adj_y") ? "abjk" : "abkj")[first], (size_t)rank);
  memcpy(out->output, &"abij"[first], (size_t)rank);
  return true;
}

// Finds each of `wanted` among `labels`. False unless that is a permutation.
static bool find_axes(const char *labels, const char *wanted, int64_t *out_axes) {
  unsigned seen = 0;
  for (int64_t i = 0; labels[i]; i++) {
    const char *place = wanted[i] ? strchr(labels, wanted[i]) : NULL;
    if (!place || seen >> (place - labels) & 1) return false;
    seen |= 1U << (place - labels);
    out_axes[i] = place - labels;
  }
  return true;
}

// The batch labels of `scores`, and then these two.
static const char *labels_ending(const char *scores, char row, char column, char out[RANK + 1]) {
  memcpy(out, scores, RANK + 1);
  const size_t last = out[RANK - 1] ? RANK - 1 : RANK - 2;
  out[last - 1] = row;
  out[last] = column;
  return out;
}

// The first of `labels` that `others` lacks; or zero.
static char label_not_in(const char *labels, const char *others) {
  return labels[strspn(labels, others)];
}

// A Cast among the usual floats changes only the rounding.
static bool is_float_cast(od_node *node) {
  return is_op(node, "Cast") && od_dtype_is_floating(node->input_dtypes[0]) &&
         od_dtype_is_floating(node->output_dtypes[0]) &&
         od_dtype_bits(node->input_dtypes[0]) >= 16 && od_dtype_bits(node->output_dtypes[0]) >= 16;
}

// If the node scales a tensor by a constant, takes it and gives that tensor's side. Otherwise -1.
static int take_scaling(attention *self, od_node *node) {
  const bool divides = is_op(node, "RealDiv");
  if (!divides && !is_op(node, "Mul")) return -1;
  const int side = !divides && od_node_input_value(node, 0);
  double factor;
  if (!read_scalar(node, 1 - side, &factor) || !match_take(&self->match, node)) return -1;
  self->scale = divides ? self->scale / factor : self->scale * factor;
  return side;
}

static bool is_identity(const attention *self, const permuted *operand) {
  for (int64_t i = 0; i < self->rank; i++) {
    if (operand->axes[i] != i) return false;
  }
  return true;
}

// If the node is a Transpose, takes it, and turns `axes` from those of its output into those of its
// input.
static bool take_permutation(attention *self, od_node *node, int64_t *axes) {
  const od_tensor *perm = is_op(node, "Transpose") ? od_node_input_value(node, 1) : NULL;
  if (!perm || perm->count != self->rank || !match_take(&self->match, node)) return false;
  for (int64_t i = 0; i < self->rank; i++)
    axes[i] = (od_tensor_int(perm, axes[i]) + self->rank) % self->rank;
  return true;
}

// Takes an operand's own Transpose, so that one does for both, and a kernel can be fused with it.
static void take_transpose(attention *self, permuted *operand) {
  od_node *source = od_fusion_producer(self->match.fusion, operand->tensor);
  if (source && only_reader(&self->match, source) &&
      take_permutation(self, source, operand->axes)) {
    operand->tensor = input_of(&self->match, source, 0);
  }
}

// For the query or the key, whose scale becomes that of the scores.
static void take_operand(attention *self, od_node *product, int side, permuted *operand) {
  operand->tensor = input_of(&self->match, product, side);
  od_node *source = source_of(&self->match, product, side);
  const int scaled = source && only_reader(&self->match, source) ? take_scaling(self, source) : -1;
  if (scaled >= 0) operand->tensor = input_of(&self->match, source, scaled);
  take_transpose(self, operand);
}

// Takes the product of the queries and the keys, and what scales or transposes it.
static bool take_scores(attention *self, od_node *node) {
  int64_t axes[RANK] = {0, 1, 2, 3};  // Of the product, for each axis of the scores.
  for (int side = 0; side >= 0;) {
    const bool is_passed =
        is_float_cast(node) ? match_take(&self->match, node) : take_permutation(self, node, axes);
    side = is_passed ? 0 : take_scaling(self, node);
    if (side >= 0) node = source_of(&self->match, node, side);
  }
  product_labels labels;
  if (!read_labels(node, self->rank, &labels) || !match_take(&self->match, node)) return false;
  char scores[RANK + 1] = {0};
  for (int64_t i = 0; i < self->rank; i++) scores[i] = labels.output[axes[i]];
  const char row = scores[self->rank - 2], column = scores[self->rank - 1];
  const int side = !strchr(labels.inputs[0], row);
  const char depth = label_not_in(labels.inputs[side], scores);
  char wanted[RANK + 1];
  if (!find_axes(labels.inputs[side], labels_ending(scores, row, depth, wanted),
                 self->operands[QUERY].axes) ||
      !find_axes(labels.inputs[1 - side], labels_ending(scores, column, depth, wanted),
                 self->operands[KEY].axes)) {
    return false;
  }
  take_operand(self, node, side, &self->operands[QUERY]);
  take_operand(self, node, 1 - side, &self->operands[KEY]);
  return isnormal((float)self->scale);
}

static bool take_biased_scores(attention *self, od_node *node) {
  if (!is_addition(node)) return take_scores(self, node);
  for (int side = 0; side < 2; side++) {
    attention tried = *self;
    if (!match_take(&tried.match, node) ||
        !take_scores(&tried, source_of(&self->match, node, side)))
      continue;
    *self = tried;
    self->bias = input_of(&self->match, node, 1 - side);
    return true;
  }
  return false;
}

static bool take_masked_scores(attention *self, od_node *node) {
  match *found = &self->match;
  if (is_float_cast(node) && match_take(found, node)) node = source_of(found, node, 0);
  if (!is_op(node, "SelectV2")) return take_biased_scores(self, node);
  self->is_mask_inverted = od_node_input_value(node, 1);
  const int side = self->is_mask_inverted ? 2 : 1;
  if (!read_scalar(node, 3 - side, &self->mask_value) || !match_take(found, node)) return false;
  self->mask.rest = input_of(found, node, 0);
  if (self->rank == RANK && !self->is_mask_inverted)
    self->mask = take_keras_mask(found, self->mask.rest, input_of(found, node, side));
  return take_biased_scores(self, source_of(found, node, side));
}

// Takes the product of the weights and the values, and a Transpose of it.
static bool take_weighted_sum(attention *self) {
  match *found = &self->match;
  od_node *weights = found->fusion->anchor, *node = only_reader(found, weights);
  if (is_float_cast(node) && match_take(found, node)) node = only_reader(found, weights = node);
  int64_t axes[RANK] = {0, 1, 2, 3};  // Of the Softmax, for each axis of the product's operand.
  if (take_permutation(self, node, axes)) node = only_reader(found, weights = node);
  product_labels labels;
  if (!read_labels(node, self->rank, &labels) || !match_take(found, node)) return false;
  const int side = input_of(found, node, 0) != output_of(found, weights);
  const char *values = labels.inputs[1 - side];
  char scores[RANK + 1] = {0};
  for (int64_t i = 0; i < self->rank; i++) scores[axes[i]] = labels.inputs[side][i];
  const char width = label_not_in(values, scores);
  char wanted[RANK + 1];
  self->operands[VALUE].tensor = input_of(found, node, 1 - side);
  if (scores[self->rank - 2] == scores[self->rank - 1] ||
      !find_axes(values, labels_ending(scores, scores[self->rank - 1], width, wanted),
                 self->operands[VALUE].axes) ||
      !find_axes(labels_ending(scores, scores[self->rank - 2], width, wanted), labels.output,
                 self->result.axes)) {
    return false;
  }
  take_transpose(self, &self->operands[VALUE]);
  const permuted product = self->result;
  int64_t order[RANK] = {0, 1, 2, 3};
  take_permutation(self, only_reader(found, node), order);
  for (int64_t i = 0; i < self->rank; i++) self->result.axes[i] = product.axes[order[i]];
  return true;
}

static od_status add_transpose(const attention *self, permuted *operand) {
  if (is_identity(self, operand)) return OD_OK;
  return add_with_vector(self->match.fusion, "Transpose", operand->axes, self->rank,
                         &operand->tensor);
}

static od_status replace(attention *self) {
  od_fusion *fusion = self->match.fusion;
  const int64_t batch_axis = 0;
  od_tensor_id inputs[INPUT_COUNT] = {[MASK] = self->mask.rest, [BIAS] = self->bias};
  for (int i = QUERY; i <= VALUE; i++) {
    OD_TRY(add_transpose(self, &self->operands[i]));
    inputs[i] = self->operands[i].tensor;
    if (self->rank < RANK)
      OD_TRY(add_with_vector(fusion, "ExpandDims", &batch_axis, 1, &inputs[i]));
  }
  if (self->is_mask_inverted)
    OD_TRY(od_fusion_add(fusion, "LogicalNot", NULL, 0, &self->mask.rest, 1, &inputs[MASK]));
  const od_attr attrs[] = {od_attr_float("scale", self->scale),
                           od_attr_float("mask_value", self->mask_value),
                           od_attr_bool("is_causal", self->mask.is_causal)};
  od_tensor_id y;
  OD_TRY(od_fusion_add(fusion, "std.Attention", attrs, 3, inputs, INPUT_COUNT, &y));
  self->result.tensor = y;
  if (self->rank < RANK) {
    const od_attr axes = od_attr_list("squeeze_dims", OD_ATTR_INT, 1, &batch_axis);
    OD_TRY(od_fusion_add(fusion, "Squeeze", &axes, 1, &y, 1, &self->result.tensor));
  }
  OD_TRY(add_transpose(self, &self->result));
  // The primitives broadcast batches, and the scores to a larger mask.
  return od_fusion_replace(fusion, self->match.nodes, self->match.count, y,
                           OD_REPLACE_IF_SHAPES_FIT);
}

od_status recognize_attention(void *user_data, od_fusion *fusion) {
  (void)user_data;
  attention self = {.match = match_begin(fusion),
                    .rank = od_node_input_shape(fusion->anchor, 0).rank,
                    .bias = OD_NO_TENSOR,
                    .mask.rest = OD_NO_TENSOR,
                    .scale = 1,
                    .mask_value = -INFINITY};
  const bool is_found = (self.rank == RANK - 1 || self.rank == RANK) && take_weighted_sum(&self) &&
                        take_masked_scores(&self, source_of(&self.match, fusion->anchor, 0));
  return is_found ? replace(&self) : OD_OK;
}

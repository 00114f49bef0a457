// Recognises layer norm and RMS norm along the last axis, from the root of their variance.
#include "plugins/std/patterns/formula.h"
#include "plugins/std/patterns/patterns.h"

// The variables. An RMS norm has no mean. The scale and the bias come after these, in either order.
enum { X, ROOT, MEAN, FIRST_VECTOR };

// The statistics of a norm, and the nodes that compute them.
typedef struct statistics {
  expansion expansion;
  od_shape shape;  // Of x.
  double epsilon;
} statistics;

typedef struct norm {
  expansion expansion;
  int scale, bias;   // Their variables. Negative is none.
  bool needs_guard;  // A vector may turn out to be broadcast.
} norm;

static bool take_row_mean(match *found, od_node *node) {
  if (!is_op(node, "Mean") || !od_node_bool(node, "keep_dims")) return false;
  const od_tensor *axes = od_node_input_value(node, 1);
  if (!axes || axes->count != 1) return false;
  const int64_t axis = od_tensor_int(axes, 0), rank = od_node_input_shape(node, 0).rank;
  return (axis == -1 || (rank > 0 && axis == rank - 1)) && match_take(found, node);
}

static bool is_square(const match *found, od_node *node) {
  double exponent;
  return is_op(node, "Square") ||
         (is_op(node, "Pow") && read_scalar(node, 1, &exponent) && exponent == 2) ||
         (is_op(node, "Mul") && input_of(found, node, 0) == input_of(found, node, 1));
}

// Takes mean(squares) + epsilon, and gives the node of the squares; or null.
static od_node *take_variance(statistics *self) {
  match *found = &self->expansion.match;
  od_node *sum = source_of(found, found->fusion->anchor, 0);
  if (!is_addition(sum) || !match_take(found, sum)) return NULL;
  const int side = od_node_input_value(sum, 0) ? 1 : 0;
  od_node *mean = source_of(found, sum, side);
  if (!read_scalar(sum, 1 - side, &self->epsilon) || !take_row_mean(found, mean)) return NULL;
  od_node *squares = source_of(found, mean, 0);
  return match_take(found, squares) ? squares : NULL;
}

static bool take_x(statistics *self, od_node *squares, bool centers) {
  match *found = &self->expansion.match;
  od_node *reader = squares;
  if (!centers || !is_op(squares, "SquaredDifference")) {
    if (!is_square(found, squares)) return false;
    if (centers) reader = source_of(found, squares, 0);
    if (centers && !match_take_op(found, reader, "Sub")) return false;
  }
  self->expansion.variables[X] = input_of(found, reader, 0);
  self->shape = od_node_input_shape(reader, 0);
  if (!centers) return true;
  od_node *mean = source_of(found, reader, 1);
  self->expansion.variables[MEAN] = input_of(found, reader, 1);
  return take_row_mean(found, mean) && input_of(found, mean, 0) == self->expansion.variables[X];
}

// Whether the formula is the norm, with these variables as its scale and bias. Negative is none.
static bool is_norm(const expansion *whole, const formula *found, int scale, int bias) {
  od_node *anchor = whole->match.fusion->anchor;
  const int root = is_op(anchor, "Rsqrt") ? 1 : -1;
  const bool centers = whole->variables[MEAN] != OD_NO_TENSOR;
  formula wanted = {
      {{1, {[X] = 1, [ROOT] = root}}, {centers ? -1 : 0, {[MEAN] = 1, [ROOT] = root}}}};
  if (scale >= 0) wanted.terms[0].powers[scale] = wanted.terms[1].powers[scale] = 1;
  if (bias >= 0) {
    wanted.terms[2].coefficient = 1;
    wanted.terms[2].powers[bias] = 1;
  }
  return (centers || bias < 0) && formulas_agree(found, &wanted, OD_FLOAT64);
}

// Whether the shape has one value for each element of a row, and adds no axis to x.
static bool is_vector(od_shape shape, od_shape x) {
  if (shape.rank < 1 || (shape.rank > 1 && shape.rank > x.rank)) return false;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    if ((shape.dims[axis] == 1) == (axis == shape.rank - 1)) return false;
  }
  return true;
}

// Whether the output of `end` is the norm.
static bool ends_at(const statistics *self, od_node *end, norm *out) {
  *out = (norm){.expansion = self->expansion};
  expansion *whole = &out->expansion;
  formula found;
  if (!expand(whole, end, &found) || !match_is_closed(&whole->match, end)) return false;
  const int64_t width = self->shape.rank > 0 ? self->shape.dims[self->shape.rank - 1] : -1;
  for (int i = FIRST_VECTOR; i < whole->count; i++) {
    const od_shape vector = whole->shapes[i];
    if (!is_vector(vector, self->shape) || width == 1) return false;
    out->needs_guard |= width < 0 || vector.dims[vector.rank - 1] < 0;
  }
  const int first = whole->count > FIRST_VECTOR ? FIRST_VECTOR : -1;
  const int second = whole->count > FIRST_VECTOR + 1 ? FIRST_VECTOR + 1 : -1;
  const bool is_scale_first = is_norm(whole, &found, first, second);
  out->scale = is_scale_first ? first : second;
  out->bias = is_scale_first ? second : first;
  return is_scale_first || is_norm(whole, &found, second, first);
}

// Takes in as much of the scaling and the bias as it can.
static bool find_largest(const statistics *self, norm *out) {
  od_node *ends[MOST_DESCENDANTS];
  const int count = find_descendants(&self->expansion.match, ends);
  int64_t most_nodes = 0;
  for (int i = 0; i < count; i++) {
    norm found;
    if (!ends_at(self, ends[i], &found) || found.expansion.match.count <= most_nodes) continue;
    *out = found;
    most_nodes = found.expansion.match.count;
  }
  return most_nodes > 0;
}

// Gives a variable the rank one. A constant stays one, so that it is uploaded only once.
static od_status add_vector(const expansion *whole, int variable, od_tensor_id *out_tensor) {
  od_fusion *fusion = whole->match.fusion;
  *out_tensor = variable < 0 ? OD_NO_TENSOR : whole->variables[variable];
  if (variable < 0 || whole->shapes[variable].rank == 1) return OD_OK;
  const od_tensor *value = whole->values[variable];
  if (!value) return add_with_vector(fusion, "Reshape", (const int64_t[]){-1}, 1, out_tensor);
  od_tensor *flat;
  OD_TRY(fusion->host->tensor_view(value, 0, od_shape_of(1, &value->count), &flat));
  od_status status = add_constant(fusion, flat, out_tensor);
  fusion->host->tensor_release(flat);
  return status;
}

static od_status replace(const norm *found, bool centers, double epsilon) {
  const expansion *whole = &found->expansion;
  od_fusion *fusion = whole->match.fusion;
  const od_attr attr = od_attr_float("epsilon", epsilon);
  od_tensor_id inputs[3] = {whole->variables[X]}, y;
  OD_TRY(add_vector(whole, found->scale, &inputs[1]));
  OD_TRY(add_vector(whole, found->bias, &inputs[2]));
  OD_TRY(od_fusion_add(fusion, centers ? "std.LayerNorm" : "std.RmsNorm", &attr, 1, inputs,
                       2 + centers, &y));
  return od_fusion_replace(fusion, whole->match.nodes, whole->match.count, y,
                           found->needs_guard ? OD_REPLACE_IF_SHAPES_FIT : 0);
}

// A layer norm whose centred rows are needed elsewhere is still an RMS norm of those.
od_status recognize_norm(void *user_data, od_fusion *fusion) {
  (void)user_data;
  statistics variance = {.expansion = {.match = match_begin(fusion),
                                       .variables = {[MEAN] = OD_NO_TENSOR},
                                       .given_count = FIRST_VECTOR,
                                       .count = FIRST_VECTOR}};
  variance.expansion.variables[ROOT] = od_fusion_output(fusion, fusion->anchor, 0);
  od_node *squares = take_variance(&variance);
  for (int centers = 1; squares && centers >= 0; centers--) {
    statistics self = variance;
    norm found;
    if (take_x(&self, squares, centers) && find_largest(&self, &found))
      return replace(&found, centers, self.epsilon);
  }
  return OD_OK;
}

#include "plugins/std/patterns/formula.h"

#include <float.h>
#include <math.h>

enum { MOST_DEPTH = 6 };  // Of the nodes of a formula, so that a search ends soon.

bool is_arithmetic(od_node *node) {
  static const char *const ops[] = {"Sub", "Mul", "RealDiv", "Pow", "Neg", "Square", "Reciprocal"};
  for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
    if (is_op(node, ops[i])) return true;
  }
  return is_addition(node);
}

static bool is_like(const term *a, const term *b) {
  return memcmp(a->powers, b->powers, sizeof a->powers) == 0;
}

// Terms that cancel are refused, since their rounding errors would not.
static bool add_term(formula *sum, term added) {
  if (added.coefficient == 0) return true;
  for (term *each = sum->terms; each < sum->terms + MOST_TERMS; each++) {
    if (each->coefficient != 0 && is_like(each, &added)) return false;
    if (each->coefficient != 0) continue;
    *each = added;
    return true;
  }
  return false;
}

static bool add_product(formula *sum, const formula *a, const formula *b) {
  for (int i = 0; i < MOST_TERMS * MOST_TERMS; i++) {
    term product = a->terms[i / MOST_TERMS];
    const term *factor = &b->terms[i % MOST_TERMS];
    if (product.coefficient == 0 || factor->coefficient == 0) continue;
    product.coefficient *= factor->coefficient;
    for (int k = 0; k < MOST_VARIABLES; k++) product.powers[k] += factor->powers[k];
    if (!isnormal(product.coefficient) || !add_term(sum, product)) return false;
  }
  return true;
}

static formula number(double value) { return (formula){{{value, {0}}}}; }

// For a formula of one term, and a small whole exponent.
static bool raise_to(formula *base, double exponent) {
  if (base->terms[1].coefficient != 0 || !(fabs(exponent) <= 3) || exponent != round(exponent))
    return false;
  base->terms->coefficient = pow(base->terms->coefficient, exponent);
  for (int k = 0; k < MOST_VARIABLES; k++) base->terms->powers[k] *= (int)exponent;
  return true;
}

static int variable_index(const expansion *self, od_tensor_id tensor) {
  int index = 0;
  while (index < self->count && self->variables[index] != tensor) index++;
  return index;
}

static bool comes_from_variables(const expansion *self, od_node *node, int depth) {
  if (depth >= MOST_DEPTH || !is_arithmetic(node)) return false;
  for (int64_t i = 0; i < node->input_count; i++) {
    if (variable_index(self, input_of(&self->match, node, i)) < self->given_count ||
        comes_from_variables(self, source_of(&self->match, node, i), depth + 1)) {
      return true;
    }
  }
  return false;
}

static bool expand_node(expansion *self, od_node *node, int depth, formula *out);

static bool expand_operand(expansion *self, od_node *node, int64_t side, int depth, formula *out) {
  *out = number(1);
  if (read_scalar(node, side, &out->terms->coefficient)) return isnormal(out->terms->coefficient);
  out->terms->coefficient = 1;
  const od_tensor_id tensor = input_of(&self->match, node, side);
  const int index = variable_index(self, tensor);
  if (index == self->count) {
    od_node *source = source_of(&self->match, node, side);
    if (comes_from_variables(self, source, depth)) return expand_node(self, source, depth + 1, out);
    if (index == MOST_VARIABLES) return false;
    self->shapes[index] = od_node_input_shape(node, side);
    self->values[index] = od_node_input_value(node, side);
    self->variables[self->count++] = tensor;
  }
  out->terms->powers[index] = 1;
  return true;
}

static bool expand_node(expansion *self, od_node *node, int depth, formula *out) {
  formula a, b = number(-1);
  *out = number(0);
  if (!is_arithmetic(node) || !match_take(&self->match, node) ||
      !expand_operand(self, node, 0, depth, &a)) {
    return false;
  }
  if (is_op(node, "Pow") || is_op(node, "Square") || is_op(node, "Reciprocal")) {
    double exponent = is_op(node, "Square") ? 2 : -1;
    *out = a;
    return (node->input_count == 1 || read_scalar(node, 1, &exponent)) && raise_to(out, exponent);
  }
  if (node->input_count == 2 && !expand_operand(self, node, 1, depth, &b)) return false;
  if (is_addition(node) || is_op(node, "Sub")) {
    const formula sign = number(is_addition(node) ? 1 : -1);
    *out = a;
    return add_product(out, &sign, &b);
  }
  return (!is_op(node, "RealDiv") || raise_to(&b, -1)) && add_product(out, &a, &b);
}

bool expand(expansion *self, od_node *node, formula *out) {
  return expand_node(self, node, 0, out);
}

static double epsilon_of(od_dtype dtype) {
  if (dtype == OD_FLOAT16) return 0x1p-10;
  if (dtype == OD_BFLOAT16) return 0x1p-7;
  return dtype == OD_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
}

// Whether `whole` has each term of `part`.
static bool has_terms(const formula *whole, const formula *part, double tolerance) {
  for (const term *each = part->terms; each < part->terms + MOST_TERMS; each++) {
    bool is_found = each->coefficient == 0;
    for (const term *other = whole->terms; other < whole->terms + MOST_TERMS; other++) {
      is_found |= is_like(each, other) && fabs(each->coefficient - other->coefficient) <=
                                              tolerance * fabs(other->coefficient);
    }
    if (!is_found) return false;
  }
  return true;
}

// A coefficient may be the product of three rounded constants.
bool formulas_agree(const formula *found, const formula *wanted, od_dtype dtype) {
  const double tolerance = 1.5 * epsilon_of(dtype);
  return has_terms(wanted, found, tolerance) && has_terms(found, wanted, 2 * tolerance);
}

int find_descendants(const match *self, od_node *nodes[MOST_DESCENDANTS]) {
  match found = match_begin(self->fusion);
  for (int64_t i = 0; i < found.count; i++) {
    const od_tensor_id made = output_of(self, found.nodes[i]);
    const int64_t readers = od_fusion_reader_count(self->fusion, made);
    for (int64_t k = 0; k < readers && found.count <= MOST_DESCENDANTS; k++) {
      od_node *reader = od_fusion_reader(self->fusion, made, k);
      if (is_arithmetic(reader)) match_take(&found, reader);
    }
  }
  for (int64_t i = 1; i < found.count; i++) nodes[i - 1] = found.nodes[i];
  return (int)found.count - 1;
}

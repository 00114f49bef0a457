// Reads elementwise arithmetic as a sum of products of some tensors, so that one pattern covers
// every order and grouping in which a formula can be written.
#ifndef PLUGINS_STD_PATTERNS_FORMULA_H_
#define PLUGINS_STD_PATTERNS_FORMULA_H_

#include "plugins/std/patterns/match.h"

enum { MOST_VARIABLES = 5, MOST_TERMS = 3, MOST_DESCENDANTS = 12 };

typedef struct term {
  double coefficient;
  int powers[MOST_VARIABLES];
} term;

// No two of its terms have the same powers. Unused terms have the coefficient zero.
typedef struct formula {
  term terms[MOST_TERMS];
} formula;

// The variables of a formula, and the nodes that compute it from them.
typedef struct expansion {
  match match;
  od_tensor_id variables[MOST_VARIABLES];
  // What is known of the variables that `expand` adds. A value is null unless it is a constant.
  od_shape shapes[MOST_VARIABLES];
  const od_tensor *values[MOST_VARIABLES];
  int given_count;  // The first variables are the caller's.
  int count;
} expansion;

bool is_arithmetic(od_node *node);

// Writes the node's output as a formula, and takes the nodes that compute it. An operand that does
// not come from the given variables by arithmetic becomes the next variable. False if the formula
// is too large.
bool expand(expansion *self, od_node *node, formula *out);

// Whether the two have the same terms, as far as constants of `dtype` can tell.
bool formulas_agree(const formula *found, const formula *wanted, od_dtype dtype);

// Lists the arithmetic that the anchor leads to, nearest first. Returns the count.
int find_descendants(const match *self, od_node *nodes[MOST_DESCENDANTS]);

#endif  // PLUGINS_STD_PATTERNS_FORMULA_H_

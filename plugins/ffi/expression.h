// Integer expressions over an op's sizes: `2 * n + 1`, `max(n, 1)`.
#ifndef PLUGINS_FFI_EXPRESSION_H_
#define PLUGINS_FFI_EXPRESSION_H_

#include "plugins/ffi/tokens.h"

enum { MAX_VARIABLES = 32, MAX_TERMS = 256 };

// A name is known once an input's shape or an attribute gives it.
typedef enum { UNBOUND, AXIS_SIZE, WHOLE_SHAPE, ATTRIBUTE } variable_kind;

typedef struct variable {
  name name;
  variable_kind kind;
  int line;  // Of its first use.
} variable;

typedef struct term {
  char operation;   // '#' for a number, '$' for a variable, '<' for min, '>' for max, or + - * /.
  int64_t operand;  // The number, or the variable's index.
} term;

// All the expressions of one op, in postfix order, and the names in them.
typedef struct formulas {
  variable variables[MAX_VARIABLES];
  int variable_count;
  term terms[MAX_TERMS];
  int term_count;
} formulas;

typedef struct expression {
  int first, end;  // Among the terms.
} expression;

// Until a call, a size may be unknown.
typedef struct quantity {
  bool is_known;
  int64_t value;
} quantity;

// Adds the variable if it is new.
od_status formulas_variable(formulas *self, const name *wanted, int line, int *out_index);

od_status expression_parse(formulas *self, const char **text, int line, expression *out);

// The variable that is the whole of the expression, or -1.
int expression_lone_variable(const formulas *self, expression whole);

// Fails on overflow and on division by zero.
od_status expression_evaluate(const formulas *self, expression whole, const quantity *variables,
                              quantity *out);

#endif  // PLUGINS_FFI_EXPRESSION_H_

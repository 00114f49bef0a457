// One op: a C function, and where each of its arguments comes from.
#ifndef PLUGINS_FFI_BINDING_H_
#define PLUGINS_FFI_BINDING_H_

#include "plugins/ffi/expression.h"
#include "plugins/ffi/prototype.h"

enum { MAX_LISTED_RANK = 8, NAMED_SHAPE = -1, RETURNED = -1 };

typedef struct shape_rule {
  int rank;      // NAMED_SHAPE if one variable is the whole shape.
  int variable;  // That variable.
  expression dims[MAX_LISTED_RANK];
} shape_rule;

// An input or output of the op.
typedef struct tensor_rule {
  int parameter;  // Or RETURNED.
  shape_rule shape;
} tensor_rule;

typedef enum { UNMAPPED, FROM_TENSOR, FROM_ATTR, FROM_EXPRESSION, FROM_REAL, FROM_NULL } origin;

typedef struct argument {
  origin source;
  int line;
  int input, output;  // Its indices among the op's inputs and outputs, or -1. An argument that is
                      // both starts as a copy of the input.
  bool is_mutable, is_optional;  // Of an input.
  expression expression;
  double real;
  int variable;  // An attribute's place among the variables, or -1.
} argument;

typedef enum { RETURNS_VALUE, RETURNS_STATUS, RETURNS_IGNORED } return_use;

typedef struct binding {
  prototype c;
  argument arguments[MAX_PARAMETERS];
  tensor_rule inputs[MAX_PARAMETERS], outputs[MAX_PARAMETERS + 1];
  int input_count, output_count;
  formulas formulas;
  return_use returns;
  bool is_elementwise, is_thread_safe;

  void (*function)(void);
  ffi_cif interface;
  ffi_type *types[MAX_PARAMETERS];
} binding;

// What only registration needs. The strings belong to the INI entries.
typedef struct binding_notes {
  const char *doc;
  int function_line;
  const char *defaults[MAX_PARAMETERS];  // Of the attributes, by parameter. Null if required.
} binding_notes;

// Fills in all but the function and its interface. `section` starts with the heading, and both
// results start as zeros. On failure `*out_line` is the line at fault.
od_status binding_parse(const entry *section, int count, binding *out, binding_notes *out_notes,
                        int *out_line);

static inline const declaration *declaration_of(const binding *self, const tensor_rule *tensor) {
  return tensor->parameter == RETURNED ? &self->c.function : &self->c.parameters[tensor->parameter];
}

#endif  // PLUGINS_FFI_BINDING_H_

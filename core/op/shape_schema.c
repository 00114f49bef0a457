#include "core/op/shape_schema.h"

#include "core/base/limits.h"
#include "core/op/schema.h"

typedef struct resolver {
  arena *memory;
  const od_schema *schema;
  od_size_expression sizes[MAX_NAMED_SIZES];
  int64_t count;
  int64_t certain_count;  // The first ones, which come from inputs that every call has.
} resolver;

static const char *unresolved_name(const od_size_term *term) {
  return (const char *)(intptr_t)term->value;  // NOLINT(performance-no-int-to-ptr)
}

// The term that stands for the name; of kind zero if it is neither an attribute nor a known size.
static od_size_term resolve_name(const resolver *self, const char *name) {
  const int64_t attr = schema_attr_index(self->schema, name);
  if (attr >= 0) return (od_size_term){.kind = OD_SIZE_ATTR, .value = attr};
  for (int64_t i = 0; i < self->count; i++) {
    if (strcmp(self->sizes[i].text, name) == 0)
      return (od_size_term){.kind = OD_SIZE_NAME, .value = i};
  }
  return (od_size_term){0};
}

static od_size_term resolve_term(const resolver *self, const od_size_term *term) {
  return term->kind == OD_SIZE_NAME ? resolve_name(self, unresolved_name(term)) : *term;
}

// The index of the one unknown name in the expression; or -1 if it has none, or several.
static int64_t only_unknown(const resolver *self, const od_size_expression *size) {
  int64_t found = -1;
  for (int64_t i = 0; i < size->term_count; i++) {
    if (resolve_term(self, &size->terms[i]).kind) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

// Where the operand that ends at `last` starts.
static int64_t operand_start(const od_size_term *terms, int64_t last) {
  int64_t first = last + 1;
  for (int64_t needed = 1; needed;) needed += terms[--first].kind >= OD_SIZE_ADD ? 1 : -1;
  return first;
}

// A formula for a named size. Solving adds no more terms than the expression had, besides two for
// each subtraction that it turns round.
typedef struct formula {
  od_size_term terms[2 * MAX_SIZE_TERMS];
  int64_t count;
} formula;

// `solution` is what the terms up to `last` equal. Undoes each operation around the unknown, from
// the outside in, so that it becomes what the unknown equals. False if one cannot be undone.
static bool solve(const resolver *self, const od_size_term *terms, int64_t last, int64_t unknown,
                  formula *solution) {
  while (last != unknown) {
    const od_size_term_kind kind = terms[last].kind;
    if (kind > OD_SIZE_MULTIPLY) return false;
    const int64_t right = operand_start(terms, last - 1);
    const bool is_on_right = unknown >= right;
    const int64_t end = is_on_right ? right : last;
    for (int64_t i = is_on_right ? operand_start(terms, right - 1) : right; i < end; i++) {
      solution->terms[solution->count++] = resolve_term(self, &terms[i]);
    }
    od_size_term *next = &solution->terms[solution->count];
    if (kind == OD_SIZE_MULTIPLY) {
      *next++ = (od_size_term){.kind = OD_SIZE_DIVIDE};
    } else {
      *next++ = (od_size_term){.kind = kind == OD_SIZE_ADD || is_on_right ? OD_SIZE_SUBTRACT
                                                                          : OD_SIZE_ADD};
    }
    if (kind == OD_SIZE_SUBTRACT && is_on_right) {
      *next++ = (od_size_term){.kind = OD_SIZE_LITERAL, .value = -1};
      *next++ = (od_size_term){.kind = OD_SIZE_MULTIPLY};
    }
    solution->count = next - solution->terms;
    last = is_on_right ? last - 1 : right - 1;
  }
  return true;
}

// Adds the size that this axis of an input decides, if there is one.
static od_status learn_from_axis(resolver *self, int64_t input, int64_t axis) {
  const od_shape_schema *shape = self->schema->inputs[input]->shape;
  const od_size_expression *size = &shape->axes[axis];
  const int64_t unknown = only_unknown(self, size);
  const bool is_from_end = shape->ellipsis >= 0 && axis >= shape->ellipsis;
  formula solution = {.count = 1};
  solution.terms[0] = (od_size_term){
      OD_SIZE_INPUT_DIM, (int32_t)(is_from_end ? axis - shape->axis_count : axis), input};
  if (unknown < 0 || !solve(self, size->terms, size->term_count - 1, unknown, &solution))
    return OD_OK;
  if (self->count == MAX_NAMED_SIZES) {
    return od_errorf(OD_INVALID_ARGUMENT, "it names more than %d sizes", MAX_NAMED_SIZES);
  }
  const od_size_term *terms =
      arena_copy(self->memory, solution.terms, solution.count, sizeof *solution.terms);
  if (!terms) return od_out_of_memory();
  self->sizes[self->count++] =
      (od_size_expression){unresolved_name(&size->terms[unknown]), terms, solution.count};
  return OD_OK;
}

static bool is_always_present(const od_schema *schema, const od_arg_schema *arg) {
  if (!arg_is_list(schema, arg)) return !(arg->flags & OD_ARG_OPTIONAL);
  const char *length = arg->count_attr ? arg->count_attr : arg->type_attr;
  const int64_t *least = schema->attrs[schema_attr_index(schema, length)]->minimum;
  return least && *least > 0;
}

// Axes that are a bare name go first, since they need no solving. Each size that is found may let
// another be solved for.
static od_status learn_sizes(resolver *self, bool from_every_input) {
  const od_schema *schema = self->schema;
  int64_t known = -1;
  for (bool solves = false; known != self->count; solves = true) {
    if (solves) known = self->count;
    for (int64_t i = 0; i < schema->input_count; i++) {
      const od_shape_schema *shape = schema->inputs[i]->shape;
      if (!shape || !(from_every_input || is_always_present(schema, schema->inputs[i]))) continue;
      for (int64_t axis = 0; axis < shape->axis_count; axis++) {
        if (solves || shape->axes[axis].term_count == 1) OD_TRY(learn_from_axis(self, i, axis));
      }
    }
  }
  return OD_OK;
}

static od_status resolve_size(const resolver *self, const od_arg_schema *arg,
                              const od_size_expression *size, bool is_output) {
  for (od_size_term *term = (od_size_term *)size->terms; term < size->terms + size->term_count;
       term++) {
    if (term->kind != OD_SIZE_NAME) continue;
    const char *name = unresolved_name(term);
    *term = resolve_name(self, name);
    if (term->kind == OD_SIZE_ATTR && self->schema->attrs[term->value]->kind != OD_ATTR_INT) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the shape of '%s' uses %s, which is not an int attribute", arg->name, name);
    }
    if (!term->kind) {
      return od_errorf(OD_INVALID_ARGUMENT, "no input's shape decides the size %s in '%s'%s", name,
                       arg->name, is_output ? "; write ? for a size that the kernel decides" : "");
    }
    if (is_output && term->kind == OD_SIZE_NAME && term->value >= self->certain_count) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the size %s in '%s' comes only from an input that is optional, or a list "
                       "that may be empty",
                       name, arg->name);
    }
  }
  return OD_OK;
}

static od_status resolve_args(const resolver *self, const od_arg_schema *const *args, int64_t count,
                              bool is_output) {
  for (int64_t i = 0; i < count; i++) {
    for (int64_t axis = 0; args[i]->shape && axis < args[i]->shape->axis_count; axis++) {
      OD_TRY(resolve_size(self, args[i], &args[i]->shape->axes[axis], is_output));
    }
  }
  return OD_OK;
}

static bool has_ellipsis(const od_arg_schema *arg) {
  return arg->shape && arg->shape->ellipsis >= 0;
}

static od_status check_ellipses(const od_schema *schema) {
  const bool is_batchable = schema->flags & OD_OP_BATCHABLE;
  bool is_decided = false;
  for (int64_t i = 0; i < schema->input_count + schema->output_count; i++) {
    const bool is_output = i >= schema->input_count;
    const od_arg_schema *arg =
        is_output ? schema->outputs[i - schema->input_count] : schema->inputs[i];
    is_decided |= !is_output && has_ellipsis(arg) && is_always_present(schema, arg);
    if (is_output && has_ellipsis(arg) && !is_decided) {
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' has ..., but no required input does", arg->name);
    }
    if (is_batchable && (is_output || arg->flags & OD_ARG_MUTABLE) && !has_ellipsis(arg)) {
      return od_errorf(OD_INVALID_ARGUMENT, "the op has OD_OP_BATCHABLE, so '%s' must have ...",
                       arg->name);
    }
  }
  return OD_OK;
}

od_status schema_resolve_sizes(arena *memory, od_schema *schema) {
  resolver self = {.memory = memory, .schema = schema};
  OD_TRY(check_ellipses(schema));
  OD_TRY(learn_sizes(&self, false));
  self.certain_count = self.count;
  OD_TRY(learn_sizes(&self, true));
  OD_TRY(resolve_args(&self, schema->inputs, schema->input_count, false));
  OD_TRY(resolve_args(&self, schema->outputs, schema->output_count, true));
  schema->size_count = self.count;
  schema->sizes = arena_copy(memory, self.sizes, self.count, sizeof *self.sizes);
  return schema->sizes ? OD_OK : od_out_of_memory();
}

bool schema_has_shapes(const od_schema *schema) {
  bool has_any = false;
  for (int64_t i = 0; i < schema->input_count; i++) has_any |= schema->inputs[i]->shape != NULL;
  for (int64_t i = 0; i < schema->output_count; i++) has_any |= schema->outputs[i]->shape != NULL;
  return has_any;
}

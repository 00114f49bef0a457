#include "plugins/ffi/expression.h"

#include <errno.h>

enum { MAX_NESTING = 16 };

typedef struct parser {
  formulas *formulas;
  const char **text;
  int line;
  int depth;
} parser;

od_status formulas_variable(formulas *self, const name *wanted, int line, int *out_index) {
  for (*out_index = 0; *out_index < self->variable_count; ++*out_index) {
    if (same(self->variables[*out_index].name.text, wanted->text)) return OD_OK;
  }
  if (*out_index == MAX_VARIABLES) return MISTAKE("the op names over %d sizes", MAX_VARIABLES);
  self->variables[self->variable_count++] = (variable){*wanted, UNBOUND, line};
  return OD_OK;
}

static od_status emit(parser *self, char operation, int64_t operand) {
  if (self->formulas->term_count == MAX_TERMS) {
    return MISTAKE("the op's expressions have over %d terms", MAX_TERMS);
  }
  self->formulas->terms[self->formulas->term_count++] = (term){operation, operand};
  return OD_OK;
}

static od_status parse_sum(parser *self);

static od_status parse_sum_before(parser *self, char closer) {
  if (++self->depth > MAX_NESTING) return MISTAKE("it is nested over %d deep", MAX_NESTING);
  OD_TRY(parse_sum(self));
  self->depth--;
  return take(self->text, closer) ? OD_OK : unexpected(self->text, closer == ',' ? "','" : "')'");
}

static od_status parse_number(parser *self) {
  const char *start = *self->text, *digits = start + (*start == '-');
  const bool is_hexadecimal = digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X');
  if (digits[0] == '0' && is_digit(digits[1])) {
    return MISTAKE("'%.24s' could be octal or decimal; write it without the leading zero", start);
  }
  char *end;
  errno = 0;
  const int64_t value = strtoll(start, &end, is_hexadecimal ? 16 : 10);
  if (errno) return MISTAKE("'%.24s' does not fit 64 bits", start);
  if (*end == '.' || starts_name(*end)) return unexpected(self->text, "a whole number");
  *self->text = end;
  return emit(self, '#', value);
}

static od_status parse_factor(parser *self) {
  const char first = peek(self->text), *start = *self->text;
  if (is_digit(first) || (first == '-' && is_digit(start[1]))) return parse_number(self);
  if (first == '\'' && start[1] && start[2] == '\'') {
    *self->text += 3;
    return emit(self, '#', start[1]);
  }
  if (take(self->text, '(')) return parse_sum_before(self, ')');
  name word;
  OD_TRY(take_name(self->text, "a number or a name", &word));
  if (take(self->text, '(')) {
    if (!same(word.text, "min") && !same(word.text, "max")) {
      return MISTAKE("the only functions are min and max, not %s", word.text);
    }
    OD_TRY(parse_sum_before(self, ','));
    OD_TRY(parse_sum_before(self, ')'));
    return emit(self, same(word.text, "min") ? '<' : '>', 0);
  }
  int index;
  OD_TRY(formulas_variable(self->formulas, &word, self->line, &index));
  return emit(self, '$', index);
}

// Operands with either of two operators between them.
static od_status parse_chain(parser *self, od_status (*parse_operand)(parser *), char a, char b) {
  OD_TRY(parse_operand(self));
  while (take(self->text, a) || take(self->text, b)) {
    const char operation = (*self->text)[-1];
    OD_TRY(parse_operand(self));
    OD_TRY(emit(self, operation, 0));
  }
  return OD_OK;
}

static od_status parse_product(parser *self) { return parse_chain(self, parse_factor, '*', '/'); }

static od_status parse_sum(parser *self) { return parse_chain(self, parse_product, '+', '-'); }

od_status expression_parse(formulas *self, const char **text, int line, expression *out) {
  out->first = self->term_count;
  OD_TRY(parse_sum(&(parser){self, text, line, 0}));
  out->end = self->term_count;
  return OD_OK;
}

int expression_lone_variable(const formulas *self, expression whole) {
  const term *last = &self->terms[whole.end - 1];
  return last->operation == '$' ? (int)last->operand : -1;
}

// False if there is no result.
static bool apply(char operation, int64_t a, int64_t b, int64_t *out) {
  if (operation == '+') return !__builtin_add_overflow(a, b, out);
  if (operation == '-') return !__builtin_sub_overflow(a, b, out);
  if (operation == '*') return !__builtin_mul_overflow(a, b, out);
  if (operation == '/') {
    if (b == 0 || (a == INT64_MIN && b == -1)) return false;
    *out = a / b;
  } else {
    *out = (a < b) == (operation == '<') ? a : b;
  }
  return true;
}

// Evaluates what ends before `*end`, and moves that back to its start.
static od_status evaluate(const term *terms, int *end, const quantity *variables, quantity *out) {
  const term *last = &terms[--*end];
  if (last->operation == '#' || last->operation == '$') {
    *out = last->operation == '#' ? (quantity){true, last->operand} : variables[last->operand];
    return OD_OK;
  }
  quantity left, right;
  OD_TRY(evaluate(terms, end, variables, &right));
  OD_TRY(evaluate(terms, end, variables, &left));
  *out = (quantity){left.is_known && right.is_known, 0};
  if (!out->is_known || apply(last->operation, left.value, right.value, &out->value)) return OD_OK;
  return MISTAKE("%lld %c %lld has no 64-bit result", (long long)left.value, last->operation,
                 (long long)right.value);
}

od_status expression_evaluate(const formulas *self, expression whole, const quantity *variables,
                              quantity *out) {
  return evaluate(self->terms, &whole.end, variables, out);
}

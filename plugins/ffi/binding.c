#include "plugins/ffi/binding.h"

#include <errno.h>
#include <locale.h>

typedef struct builder {
  binding *binding;
  binding_notes *notes;
  int *line;  // What an error is blamed on.
} builder;

// ---- The keys that describe the op as a whole.

enum { FUNCTION, DOC, ELEMENTWISE, THREAD_SAFE, RETURNS, SETTING_COUNT };

static int index_among(const char *word, const char *const *words, int count) {
  for (int i = 0; i < count; i++) {
    if (same(word, words[i])) return i;
  }
  return -1;
}

static int setting_of(const entry *item) {
  static const char *const keys[] = {"function", "doc", "elementwise", "thread_safe", "returns"};
  return index_among(item->key, keys, SETTING_COUNT);
}

static od_status parse_switch(const entry *item, bool *out) {
  *out = strcasecmp(item->value, "true") == 0;
  if (*out || strcasecmp(item->value, "false") == 0) return OD_OK;
  return MISTAKE("%s must be true or false, not '%.40s'", item->key, item->value);
}

static od_status parse_setting(builder *self, const entry *item) {
  static const char *const uses[] = {"value", "status", "ignored"};
  switch (setting_of(item)) {
    case FUNCTION:
      self->notes->function_line = item->line;
      return prototype_parse(item->value, &self->binding->c);
    case DOC:
      self->notes->doc = item->value;
      return OD_OK;
    case ELEMENTWISE:
      return parse_switch(item, &self->binding->is_elementwise);
    case THREAD_SAFE:
      return parse_switch(item, &self->binding->is_thread_safe);
    default: {
      const int use = index_among(item->value, uses, 3);
      if (use < 0)
        return MISTAKE("returns must be value, status or ignored, not '%.40s'", item->value);
      self->binding->returns = (return_use)use;
      return OD_OK;
    }
  }
}

static od_status parse_settings(builder *self, const entry *section, int count) {
  int lines[SETTING_COUNT] = {0};
  for (const entry *item = section + 1; item < section + count; item++) {
    const int setting = setting_of(item);
    if (setting < 0) continue;
    *self->line = item->line;
    if (lines[setting]) return MISTAKE("line %d gave %s already", lines[setting], item->key);
    lines[setting] = item->line;
    OD_TRY(parse_setting(self, item));
  }
  *self->line = section->line;
  if (!lines[FUNCTION]) return MISTAKE("the op lacks 'function = ' and a C prototype");
  *self->line = lines[RETURNS] ? lines[RETURNS] : lines[FUNCTION];
  const declaration *returned = &self->binding->c.function;
  const return_use use = self->binding->returns;
  if (returned->is_pointer && use != RETURNS_IGNORED) {
    return MISTAKE("a returned pointer cannot be used; write 'returns = ignored'");
  }
  if (use == RETURNS_STATUS && (!returned->dtype || is_real(returned->dtype))) {
    return MISTAKE("only a function that returns an integer can return a status");
  }
  if (!returned->dtype) self->binding->returns = RETURNS_IGNORED;
  return OD_OK;
}

// ---- The keys that map a parameter: input, mut, optional, output, attr and value.

static od_status bind_variable(builder *self, int index, variable_kind kind) {
  variable *named = &self->binding->formulas.variables[index];
  if (named->kind != UNBOUND && named->kind != kind) {
    return MISTAKE("%s names both a whole shape and the size of an axis", named->name.text);
  }
  named->kind = kind;
  return OD_OK;
}

static od_status parse_shape(builder *self, const char *text, bool gives_sizes, shape_rule *out) {
  formulas *all = &self->binding->formulas;
  if (!take(&text, '[')) {
    name word;
    out->rank = NAMED_SHAPE;
    OD_TRY(take_name(&text, "a shape such as [m, n], or a name for a whole shape,", &word));
    OD_TRY(formulas_variable(all, &word, *self->line, &out->variable));
    if (gives_sizes) OD_TRY(bind_variable(self, out->variable, WHOLE_SHAPE));
    return expect_end(&text);
  }
  while (!take(&text, ']')) {
    if (out->rank && !take(&text, ',')) return unexpected(&text, "',' or ']'");
    if (out->rank == MAX_LISTED_RANK) return MISTAKE("it lists over %d sizes", MAX_LISTED_RANK);
    OD_TRY(expression_parse(all, &text, *self->line, &out->dims[out->rank]));
    const int lone = expression_lone_variable(all, out->dims[out->rank++]);
    if (gives_sizes && lone >= 0) OD_TRY(bind_variable(self, lone, AXIS_SIZE));
  }
  return expect_end(&text);
}

static shape_rule *add_tensor(binding *self, int parameter, bool is_input) {
  const int index = is_input ? self->input_count++ : self->output_count++;
  if (parameter != RETURNED) {
    argument *mapped = &self->arguments[parameter];
    mapped->source = FROM_TENSOR;
    *(is_input ? &mapped->input : &mapped->output) = index;
  }
  tensor_rule *added = is_input ? &self->inputs[index] : &self->outputs[index];
  added->parameter = parameter;
  // An elementwise op's first variable is the one shape of all its tensors.
  added->shape.rank = self->is_elementwise ? NAMED_SHAPE : 0;
  return &added->shape;
}

static od_status map_tensor(builder *self, int parameter, bool is_input, const char *text) {
  const declaration *declared = &self->binding->c.parameters[parameter];
  if (self->binding->is_elementwise) {
    return MISTAKE("an elementwise op has no input or output lines: its prototype gives them");
  }
  const argument *mapped = &self->binding->arguments[parameter];
  if ((!is_input || mapped->is_mutable) && (!declared->is_pointer || declared->is_const)) {
    return MISTAKE("%s needs a pointer that is not const", is_input ? "a mut input" : "an output");
  }
  if (mapped->is_optional && !declared->is_pointer)
    return MISTAKE("only a pointer can be optional");
  shape_rule *shape = add_tensor(self->binding, parameter, is_input);
  OD_TRY(parse_shape(self, text, is_input && !mapped->is_optional, shape));
  if (declared->is_pointer || shape->rank == 0) return OD_OK;
  return MISTAKE("it is not a pointer, so its shape must be []");
}

// `*out_is_number` is false if the text is anything but one number.
static od_status parse_real(const char *text, double *out, bool *out_is_number) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return od_out_of_memory();
  char *end;
  *out = strtod_l(text, &end, plain);
  freelocale(plain);
  *out_is_number = end > text && !*end;
  return OD_OK;
}

static od_status map_attr(builder *self, int parameter, const char *text) {
  const declaration *declared = &self->binding->c.parameters[parameter];
  self->binding->arguments[parameter].source = FROM_ATTR;
  if (same(text, "required")) return OD_OK;
  self->notes->defaults[parameter] = text;
  bool is_number;
  if (is_real(declared->dtype)) {
    double ignored;
    OD_TRY(parse_real(text, &ignored, &is_number));
  } else {
    char *end;
    errno = 0;
    const int64_t value = strtoll(text, &end, 10);
    is_number = end > text && !*end && !errno;
    if (is_number) OD_TRY(store_integer(declared, value, &(c_value){0}));
  }
  if (is_number) return OD_OK;
  return MISTAKE("expected its default, which is %s, or 'required', not '%.40s'",
                 is_real(declared->dtype) ? "a number" : "a whole number", text);
}

static od_status map_value(builder *self, int parameter, const char *text) {
  const declaration *declared = &self->binding->c.parameters[parameter];
  argument *mapped = &self->binding->arguments[parameter];
  bool is_number = false;
  if (is_real(declared->dtype)) OD_TRY(parse_real(text, &mapped->real, &is_number));
  mapped->source = is_number ? FROM_REAL : FROM_EXPRESSION;
  if (is_number) return OD_OK;
  formulas *all = &self->binding->formulas;
  OD_TRY(expression_parse(all, &text, *self->line, &mapped->expression));
  OD_TRY(expect_end(&text));
  // What needs no size is checked now.
  const quantity unknown[MAX_VARIABLES] = {0};
  quantity result;
  OD_TRY(expression_evaluate(all, mapped->expression, unknown, &result));
  return result.is_known ? store_integer(declared, result.value, &(c_value){0}) : OD_OK;
}

static int find_parameter(const binding *self, const char *wanted) {
  for (int i = 0; i < self->c.count; i++) {
    if (same(self->c.parameters[i].name.text, wanted)) return i;
  }
  return -1;
}

static od_status parse_mapping(builder *self, const entry *item) {
  enum { INPUT, OUTPUT, ATTR, VALUE, MUT, OPTIONAL, ROLE_COUNT };
  static const char *const roles[] = {"input", "output", "attr", "value", "mut", "optional"};
  const char *key = item->key;
  name word = {{0}};
  if (starts_name(*key)) OD_TRY(take_name(&key, "a key", &word));
  const int role = index_among(word.text, roles, ROLE_COUNT);
  if (role < 0) {
    return MISTAKE(
        "an op has no such key; it has function, doc, elementwise, thread_safe and returns, and "
        "input, mut, optional, output, attr or value followed by a parameter's name");
  }
  OD_TRY(take_name(&key, "a parameter's name", &word));
  OD_TRY(expect_end(&key));
  const int parameter = find_parameter(self->binding, word.text);
  if (parameter < 0) return MISTAKE("the function has no parameter %s", word.text);
  const declaration *declared = &self->binding->c.parameters[parameter];
  argument *mapped = &self->binding->arguments[parameter];
  const bool is_other_half =
      mapped->source == FROM_TENSOR && !mapped->is_mutable && !mapped->is_optional &&
      ((role == INPUT && mapped->input < 0) || (role == OUTPUT && mapped->output < 0));
  if (mapped->source && !is_other_half) {
    return MISTAKE("line %d gave %s already", mapped->line, word.text);
  }
  mapped->line = item->line;
  if (role == VALUE && (same(item->value, "null") || same(item->value, "NULL"))) {
    mapped->source = FROM_NULL;
    return declared->is_pointer ? OD_OK : MISTAKE("only a pointer can be null");
  }
  if (!declared->dtype) return MISTAKE("in the prototype, write the elements' type for 'void'");
  if (role == ATTR) return map_attr(self, parameter, item->value);
  if (role == VALUE) return map_value(self, parameter, item->value);
  mapped->is_mutable = role == MUT;
  mapped->is_optional = role == OPTIONAL;
  return map_tensor(self, parameter, role != OUTPUT, item->value);
}

// ---- What follows from all the keys together.

// A name in an expression is an integer attribute, or a size that an input gives. A parameter of
// that name is passed the size.
static od_status settle_variable(builder *self, int index) {
  variable *named = &self->binding->formulas.variables[index];
  const char *text = named->name.text;
  const int parameter = find_parameter(self->binding, text);
  argument *mapped = parameter < 0 ? NULL : &self->binding->arguments[parameter];
  *self->line = named->line;
  if (mapped && mapped->source == FROM_ATTR && named->kind != WHOLE_SHAPE &&
      !is_real(self->binding->c.parameters[parameter].dtype)) {
    named->kind = ATTRIBUTE;
    mapped->variable = index;
    return OD_OK;
  }
  if (named->kind == UNBOUND) {
    return MISTAKE("%s is neither an integer attribute nor a size that an input's shape names",
                   text);
  }
  if (!mapped) return OD_OK;
  if (mapped->source) {
    return MISTAKE("%s names a size, but line %d gives that parameter something else", text,
                   mapped->line);
  }
  if (!self->binding->c.parameters[parameter].dtype) return MISTAKE("%s is a void pointer", text);
  mapped->source = FROM_EXPRESSION;
  return expression_parse(&self->binding->formulas, &text, named->line, &mapped->expression);
}

static od_status settle_parameter(builder *self, int parameter) {
  const declaration *declared = &self->binding->c.parameters[parameter];
  if (self->binding->arguments[parameter].source) return OD_OK;
  if (!self->binding->is_elementwise || !declared->dtype) {
    return MISTAKE(
        "nothing gives the parameter %s: add an input, output, attr or value line for it, or "
        "'elementwise = true' for a function of scalars",
        declared->name.text);
  }
  add_tensor(self->binding, parameter, !declared->is_pointer || declared->is_const);
  return OD_OK;
}

static od_status require_whole_shape(builder *self, const tensor_rule *tensor) {
  const variable *named = &self->binding->formulas.variables[tensor->shape.variable];
  if (tensor->shape.rank != NAMED_SHAPE || named->kind == WHOLE_SHAPE) return OD_OK;
  *self->line = self->binding->arguments[tensor->parameter].line;
  return MISTAKE("%s is one size, not a shape; write [%s]", named->name.text, named->name.text);
}

static od_status settle(builder *self) {
  binding *op = self->binding;
  for (int i = 0; i < op->formulas.variable_count; i++) OD_TRY(settle_variable(self, i));
  *self->line = self->notes->function_line;
  for (int i = 0; i < op->c.count; i++) OD_TRY(settle_parameter(self, i));
  if (op->is_elementwise && !op->input_count) return MISTAKE("an elementwise op needs an input");
  bool has_effect = op->output_count;
  for (int i = 0; i < op->c.count; i++) has_effect |= op->arguments[i].is_mutable;
  if (!has_effect) return MISTAKE("the op has no output, so it would do nothing");
  for (const tensor_rule *in = op->inputs; in < op->inputs + op->input_count; in++) {
    OD_TRY(require_whole_shape(self, in));
  }
  for (const tensor_rule *out = op->outputs; out < op->outputs + op->output_count; out++) {
    OD_TRY(require_whole_shape(self, out));
  }
  return OD_OK;
}

od_status binding_parse(const entry *section, int count, binding *out, binding_notes *out_notes,
                        int *out_line) {
  builder self = {out, out_notes, out_line};
  OD_TRY(parse_settings(&self, section, count));
  for (int i = 0; i < out->c.count; i++) {
    out->arguments[i] = (argument){.input = -1, .output = -1, .variable = -1};
  }
  if (out->is_elementwise) {
    out->formulas.variables[out->formulas.variable_count++] =
        (variable){{"(elements)"}, WHOLE_SHAPE, section->line};
  }
  if (out->returns == RETURNS_VALUE) add_tensor(out, RETURNED, false);
  for (const entry *item = section + 1; item < section + count; item++) {
    if (setting_of(item) >= 0) continue;
    *out_line = item->line;
    OD_TRY(od_status_prefix(parse_mapping(&self, item), "'%.60s'", item->key));
  }
  return settle(&self);
}

// Finds what each of a function's arguments is, and declines a node that the function cannot serve.
#include "opdock/sdk/arguments.h"
#include "plugins/tvm_ffi/kernel.h"

#define DECLINE(...) od_errorf(OD_UNIMPLEMENTED, __VA_ARGS__)

typedef struct place {
  const od_arg_schema *arg;  // Null if no input or output has the name.
  bool is_output;
  int64_t first, count;
} place;

static place find_tensor(od_node *node, const char *wanted) {
  const od_schema *schema = od_node_schema(node);
  for (int side = 0; side < 2; side++) {
    place at = {.is_output = side};
    for (int64_t i = 0; i < (side ? schema->output_count : schema->input_count);
         i++, at.first += at.count) {
      at.arg = (side ? schema->outputs : schema->inputs)[i];
      at.count = od_node_arg_length(node, at.arg);
      if (same(at.arg->name, wanted)) return at;
    }
  }
  return (place){0};
}

// Null if the op has no such attribute.
static const od_attr *find_attr(od_node *node, const char *wanted) {
  const od_schema *schema = od_node_schema(node);
  for (int64_t i = 0; i < schema->attr_count; i++) {
    if (same(schema->attrs[i]->name, wanted))
      return od_node_attr(node, wanted, schema->attrs[i]->kind);
  }
  return NULL;
}

static const rule *find_rule(const section *self, const char *wanted, bool is_rank) {
  for (const rule *each = self->rules; each < self->rules + self->rule_count; each++) {
    if ((each->rank >= 0) == is_rank && same(each->name.text, wanted)) return each;
  }
  return NULL;
}

static od_status unknown_name(od_node *node, const char *wanted) {
  return MISTAKE("%s has nothing called '%s'. It is %s", node->op, wanted,
                 od_node_schema(node)->signature);
}

static od_status add_argument(kernel *self, argument added) {
  if (self->count == MAX_ARGUMENTS)
    return DECLINE("the call would have over %d arguments", MAX_ARGUMENTS);
  self->arguments[self->count++] = added;
  return OD_OK;
}

static od_status add_tensors(kernel *self, od_node *node, place at) {
  const rule *ranked = find_rule(self->section, at.arg->name, true);
  const od_shape_schema *shape = at.arg->shape;
  const bool is_scalar = !at.is_output && !ranked && shape && !shape->axis_count &&
                         shape->ellipsis < 0 && !(at.arg->flags & OD_ARG_MUTABLE);
  for (int64_t i = at.first; i < at.first + at.count; i++) {
    const od_dtype dtype = (at.is_output ? node->output_dtypes : node->input_dtypes)[i];
    const bool is_present = at.is_output || od_node_has_input(node, i);
    if (is_present && !dlpack_dtype(dtype).bits)
      return DECLINE("DLPack has no %s", od_dtype_name(dtype));
    const argument_source source = at.is_output ? FROM_OUTPUT
                                   : is_scalar && od_dtype_kind_of(dtype) != OD_KIND_COMPLEX
                                       ? FROM_SCALAR_INPUT
                                       : FROM_INPUT;
    OD_TRY(add_argument(self, (argument){.source = is_present ? source : FROM_CONSTANT,
                                         .index = i,
                                         .rank = ranked ? ranked->rank : -1}));
  }
  return OD_OK;
}

static od_status add_attr(kernel *self, const od_attr *attr) {
  OD_TRY(add_argument(self, (argument){.source = FROM_CONSTANT}));
  argument *added = &self->arguments[self->count - 1];
  if (attr->kind == OD_ATTR_INT) {
    added->constant = (TVMFFIAny){kTVMFFIInt, 0, attr->value.integer};
  } else if (attr->kind == OD_ATTR_BOOL) {
    added->constant = (TVMFFIAny){kTVMFFIBool, 0, attr->value.boolean != 0};
  } else if (attr->kind == OD_ATTR_FLOAT) {
    added->constant = any_of(kTVMFFIFloat, &attr->value.real, sizeof(double));
  } else if (attr->kind == OD_ATTR_TYPE) {
    const DLDataType dtype = dlpack_dtype(attr->value.type);
    added->constant = any_of(kTVMFFIDataType, &dtype, sizeof dtype);
  } else if (attr->kind == OD_ATTR_STRING) {
    added->text = malloc(attr->value.string.size + 1);
    if (!added->text) return od_out_of_memory();
    added->constant = any_pointer(
        kTVMFFIRawStr, memcpy(added->text, attr->value.string.data, attr->value.string.size + 1));
  } else {
    return MISTAKE("'%s' cannot be an argument: only a number, a boolean, a string or a type can",
                   attr->name);
  }
  return OD_OK;
}

static od_status add_word(kernel *self, od_node *node, const word *given) {
  const char *text = given->name.text;
  if (!*text)
    return add_argument(self, (argument){.source = FROM_CONSTANT, .constant = given->constant});
  const place at = find_tensor(node, text);
  if (at.arg) return add_tensors(self, node, at);
  const od_attr *attr = find_attr(node, text);
  if (attr) return add_attr(self, attr);
  return same(text, "stream") ? add_argument(self, (argument){.source = FROM_STREAM})
                              : unknown_name(node, text);
}

// The tensors tell the function their dtypes and how many they are.
static bool is_implied(const od_schema *schema, const char *attr) {
  for (int64_t i = 0; i < schema->input_count + schema->output_count; i++) {
    const od_arg_schema *arg =
        i < schema->input_count ? schema->inputs[i] : schema->outputs[i - schema->input_count];
    if ((arg->type_attr && same(arg->type_attr, attr)) ||
        (arg->count_attr && same(arg->count_attr, attr)))
      return true;
  }
  return false;
}

static od_status add_in_signature_order(kernel *self, od_node *node) {
  const od_schema *schema = od_node_schema(node);
  for (int64_t i = 0; i < schema->input_count; i++)
    OD_TRY(add_tensors(self, node, find_tensor(node, schema->inputs[i]->name)));
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const char *attr = schema->attrs[i]->name;
    if (self->section->is_for_own_op && !is_implied(schema, attr) &&
        !find_rule(self->section, attr, false))
      OD_TRY(add_attr(self, find_attr(node, attr)));
  }
  for (int64_t i = 0; i < schema->output_count; i++)
    OD_TRY(add_tensors(self, node, find_tensor(node, schema->outputs[i]->name)));
  return OD_OK;
}

// "[?, 384]". A size that is not known yet does not meet a number.
static od_status require_shape(const char *text, const char *tensor, od_shape shape) {
  const char *const whole = text;
  if (!take(&text, '[')) return unexpected(&text, "a shape such as [?, 384]");
  bool fits = true;
  int64_t rank = 0;
  for (bool has_more = peek(&text) != ']'; has_more; has_more = take(&text, ','), rank++) {
    TVMFFIAny size;
    if (take(&text, '?')) continue;
    OD_TRY(constant_parse(&text, &size));
    fits &= rank < shape.rank && shape.dims[rank] == size.v_int64;
  }
  if (!take(&text, ']')) return unexpected(&text, "']'");
  if (shape.rank < 0)
    return DECLINE(
        "it needs '%s' to be %s, but this kernel is for any shapes, as one for calls by name is",
        tensor, whole);
  return fits && rank == shape.rank
             ? OD_OK
             : DECLINE("'%s' is %s, and it needs %s", tensor, od_shape_format(shape).text, whole);
}

static od_status require_value(const char *text, const od_attr *attr) {
  const char *const whole = text;
  bool fits = same(text, "any");
  if (attr->kind == OD_ATTR_STRING || attr->kind == OD_ATTR_TYPE) {
    fits |= same(text, attr->kind == OD_ATTR_TYPE ? od_dtype_name(attr->value.type)
                                                  : attr->value.string.data);
  } else if (!fits) {
    if (attr->kind > OD_ATTR_BOOL)
      return MISTAKE("'%s' can only be required to be 'any'", attr->name);
    TVMFFIAny wanted;
    OD_TRY(constant_parse(&text, &wanted));
    OD_TRY(expect_end(&text));
    double real = (double)wanted.v_int64;
    if (wanted.type_index == kTVMFFIFloat) memcpy(&real, &wanted.v_int64, sizeof real);
    // Frameworks keep a float attribute in 32 bits.
    fits = attr->kind == OD_ATTR_FLOAT
               ? (float)real == (float)attr->value.real
               : wanted.v_int64 ==
                     (attr->kind == OD_ATTR_INT ? attr->value.integer : attr->value.boolean);
  }
  return fits ? OD_OK : DECLINE("it needs '%s' to be %s", attr->name, whole);
}

// A misspelt choice would otherwise decline every node without a word.
static od_status require_allowed(const od_schema *schema, const rule *self) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const od_attr *allowed = schema->attrs[i]->allowed;
    if (!same(schema->attrs[i]->name, self->name.text) ||
        schema->attrs[i]->kind != OD_ATTR_STRING || !allowed)
      continue;
    bool is_allowed = same(self->required, "any");
    for (int64_t k = 0; k < allowed->count; k++)
      is_allowed |= same(allowed->value.strings[k].data, self->required);
    if (!is_allowed)
      return MISTAKE("'%s' is never %s. The op is %s", self->name.text, self->required,
                     schema->signature);
  }
  return OD_OK;
}

static od_status check_rule(const rule *self, od_node *node) {
  const char *text = self->name.text;
  OD_TRY(require_allowed(od_node_schema(node), self));
  const place at = find_tensor(node, text);
  for (int64_t i = at.first; at.arg && self->rank < 0 && i < at.first + at.count; i++) {
    if (!at.is_output && !od_node_has_input(node, i)) continue;
    OD_TRY(require_shape(self->required, text,
                         (at.is_output ? od_node_output_shape : od_node_input_shape)(node, i)));
  }
  if (at.arg) return OD_OK;
  const od_attr *attr = self->rank < 0 ? find_attr(node, text) : NULL;
  return attr ? require_value(self->required, attr) : unknown_name(node, text);
}

static bool has_default(const od_attr *attr, const od_attr *usual) {
  if (!usual) return false;
  if (attr->kind == OD_ATTR_STRING) return same(attr->value.string.data, usual->value.string.data);
  if (attr->kind == OD_ATTR_FLOAT) return (float)attr->value.real == (float)usual->value.real;
  if (attr->kind == OD_ATTR_BOOL) return attr->value.boolean == usual->value.boolean;
  if (attr->kind == OD_ATTR_TYPE) return attr->value.type == usual->value.type;
  if (attr->kind == OD_ATTR_INT) return attr->value.integer == usual->value.integer;
  if (!(attr->kind & OD_ATTR_LIST) || attr->count != usual->count) return false;
  return !attr->count || (attr->kind == (OD_ATTR_LIST | OD_ATTR_INT) &&
                          memcmp(attr->value.items, usual->value.items,
                                 (size_t)attr->count * sizeof(int64_t)) == 0);
}

static bool is_passed(const section *self, const char *wanted, bool is_attr) {
  if (self->word_count < 0) return !is_attr || self->is_for_own_op;
  int i = 0;
  while (i < self->word_count && !same(self->words[i].name.text, wanted)) i++;
  return i < self->word_count;
}

// What the function is not told must be as its author took it to be.
static od_status check_what_is_left_out(const section *self, od_node *node) {
  const od_schema *schema = od_node_schema(node);
  for (int64_t i = 0; i < schema->output_count; i++) {
    if (!is_passed(self, schema->outputs[i]->name, false))
      return MISTAKE("the arguments lack the output '%s'", schema->outputs[i]->name);
  }
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *input = schema->inputs[i];
    if (is_passed(self, input->name, false) || !(input->flags & OD_ARG_OPTIONAL) ||
        !od_node_has_input(node, find_tensor(node, input->name).first))
      continue;
    return DECLINE("its function does not take '%s'", input->name);
  }
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const char *attr = schema->attrs[i]->name;
    if (is_passed(self, attr, true) || is_implied(schema, attr) || find_rule(self, attr, false))
      continue;
    if (!has_default(find_attr(node, attr), schema->attrs[i]->default_value))
      return DECLINE("its function does not take '%s', which is not at its default", attr);
  }
  return OD_OK;
}

static od_status bind(kernel *self, od_node *node) {
  const section *source = self->section;
  self->cuda = od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
  if (node->stream && !self->cuda) return DECLINE("the device lacks " OD_CUDA_EXTENSION);
  for (int i = 0; i < source->word_count; i++) OD_TRY(add_word(self, node, &source->words[i]));
  if (source->word_count < 0) OD_TRY(add_in_signature_order(self, node));
  OD_TRY(check_what_is_left_out(source, node));
  for (int i = 0; i < source->rule_count; i++) OD_TRY(check_rule(&source->rules[i], node));
  return OD_OK;
}

od_status kernel_create(void *user_data, od_node *node, void **out_kernel) {
  kernel *self = *out_kernel = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  const section *source = self->section = user_data;
  od_status status = bind(self, node);
  if (status) kernel_destroy(self);
  return od_status_code(status) == OD_INVALID_ARGUMENT
             ? od_status_prefix(status, "%s", source->origin)
             : status;
}

void kernel_destroy(void *untyped) {
  kernel *self = untyped;
  for (int i = 0; i < self->count; i++) free(self->arguments[i].text);
  free(self);
}

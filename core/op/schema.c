#include "core/op/schema.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/op/attr.h"
#include "core/op/scanner.h"
#include "core/op/shape_schema.h"
#include "core/tensor/tensor.h"

// The dtypes in the order in which messages list them.
#define CONSTANT(dtype, name, bits, kind, minor) dtype,
static const od_dtype listed_dtypes[] = {OD_FOR_EACH_DTYPE(CONSTANT)};
#undef CONSTANT

static od_status scan_dtype_list(scanner *in, const char *name, od_attr *out_list) {
  dtype_set set;
  OD_TRY(scan_dtype_set(in, &set));
  int64_t count = 0;
  for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) count += set.has[dtype];
  od_dtype *dtypes = ARENA_NEW(in->memory, od_dtype, count);
  if (!dtypes) return od_out_of_memory();
  *out_list = od_attr_list(name, OD_ATTR_TYPE, 0, dtypes);
  for (size_t i = 0; i < sizeof listed_dtypes / sizeof *listed_dtypes; i++) {
    if (set.has[listed_dtypes[i]]) dtypes[out_list->count++] = listed_dtypes[i];
  }
  return OD_OK;
}

static od_status scan_kind(scanner *in, od_attr_schema *attr) {
  for (attr->kind = OD_ATTR_INT; attr->kind <= OD_ATTR_FUNCTION; attr->kind++) {
    if (scan_accept(in, attr_kind_name(attr->kind))) return OD_OK;
  }
  od_attr *allowed = ARENA_NEW(in->memory, od_attr, 1);
  if (!allowed) return od_out_of_memory();
  attr->allowed = allowed;
  scanner ahead = *in;
  if (scan_accept(&ahead, "{") && (scan_sees(&ahead, "'") || scan_sees(&ahead, "\""))) {
    *in = ahead;
    attr->kind = OD_ATTR_STRING;
    *allowed = od_attr_list(attr->name, OD_ATTR_STRING, 0, NULL);
    return scan_items(in, "}", allowed);
  }
  attr->kind = OD_ATTR_TYPE;
  return scan_dtype_list(in, attr->name, allowed);
}

static od_status scan_attr(scanner *in, const void **out_item) {
  od_attr_schema *attr = ARENA_NEW(in->memory, od_attr_schema, 1);
  if (!attr) return od_out_of_memory();
  *out_item = attr;
  attr->struct_size = sizeof *attr;
  OD_TRY(scan_name(in, &attr->name));
  OD_TRY(scan_expect(in, ":"));
  const bool is_list = scan_accept(in, "list");
  if (is_list) OD_TRY(scan_expect(in, "("));
  OD_TRY(scan_kind(in, attr));
  if (is_list) {
    OD_TRY(scan_expect(in, ")"));
    attr->kind |= OD_ATTR_LIST;
  }
  if ((is_list || attr->kind == OD_ATTR_INT) && scan_accept(in, ">=")) {
    int64_t *minimum = ARENA_NEW(in->memory, int64_t, 1);
    if (!minimum) return od_out_of_memory();
    OD_TRY(scan_integer(in, minimum));
    attr->minimum = minimum;
  }
  if (!scan_accept(in, "=")) return OD_OK;
  od_attr *value = ARENA_NEW(in->memory, od_attr, 1);
  if (!value) return od_out_of_memory();
  *value = od_attr_zero(attr->name, attr->kind);
  attr->default_value = value;
  OD_TRY(scan_value(in, value));
  return od_status_prefix(schema_check_value(attr, value), "in its default");
}

// The word is a modifier only if a type follows it, since an attribute may have the same name.
static bool accept_modifier(scanner *in, const char *word) {
  scanner ahead = *in;
  if (!scan_accept(&ahead, word) || !scan_sees_name(&ahead)) return false;
  *in = ahead;
  return true;
}

static od_status scan_arg(scanner *in, const void **out_item) {
  od_arg_schema *arg = ARENA_NEW(in->memory, od_arg_schema, 1);
  if (!arg) return od_out_of_memory();
  *out_item = arg;
  arg->struct_size = sizeof *arg;
  OD_TRY(scan_name(in, &arg->name));
  OD_TRY(scan_expect(in, ":"));
  if (accept_modifier(in, "mut")) arg->flags |= OD_ARG_MUTABLE;
  if (accept_modifier(in, "optional")) arg->flags |= OD_ARG_OPTIONAL;
  if (accept_modifier(in, "mut")) arg->flags |= OD_ARG_MUTABLE;
  OD_TRY(scan_name(in, &arg->type_attr));
  if (scan_accept(in, "*")) {
    arg->count_attr = arg->type_attr;
    OD_TRY(scan_name(in, &arg->type_attr));
  }
  arg->dtype = dtype_named(arg->type_attr);
  if (arg->dtype) arg->type_attr = NULL;
  return scan_sees(in, "[") ? scan_shape_schema(in, &arg->shape) : OD_OK;
}

// Reads items up to a ';' or a ')', and returns an array of pointers to them.
static od_status scan_section(scanner *in, od_status (*scan_one)(scanner *, const void **),
                              void **out_items, int64_t *out_count) {
  const void *items[MAX_SIGNATURE_ITEMS];
  int64_t count = 0;
  for (; !scan_sees(in, ";") && !scan_sees(in, ")"); count++) {
    if (count == MAX_SIGNATURE_ITEMS) return scan_error(in, "no more than 256 items");
    if (count && !scan_accept(in, ",")) return scan_error(in, "',' or ')'");
    OD_TRY(scan_one(in, &items[count]));
  }
  *out_items = arena_copy(in->memory, items, count, sizeof *items);
  *out_count = *out_items ? count : 0;
  return *out_items ? OD_OK : od_out_of_memory();
}

static od_attr_kind kind_of(const od_schema *schema, const char *name) {
  const int64_t index = schema_attr_index(schema, name);
  return index < 0 ? 0 : schema->attrs[index]->kind;
}

static od_status check_args(const od_schema *schema, const od_arg_schema *const *args,
                            int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const od_arg_schema *arg = args[i];
    for (int64_t j = 0; j < i; j++) {
      if (strcmp(args[j]->name, arg->name) == 0) {
        return od_errorf(OD_INVALID_ARGUMENT, "'%s' is declared twice", arg->name);
      }
    }
    // An attribute may have the name of a dtype that came after ABI 1.0, and then hides it.
    if (od_dtype_abi_minor(arg->dtype) &&
        schema_attr_index(schema, od_dtype_name(arg->dtype)) >= 0 &&
        attr_item_kind(kind_of(schema, od_dtype_name(arg->dtype))) == OD_ATTR_TYPE) {
      ((od_arg_schema *)arg)->type_attr = od_dtype_name(arg->dtype);
      ((od_arg_schema *)arg)->dtype = OD_DTYPE_UNKNOWN;
    }
    if (arg->count_attr && kind_of(schema, arg->count_attr) != OD_ATTR_INT) {
      return od_errorf(OD_INVALID_ARGUMENT, "the length of '%s', %s, is not an int attribute",
                       arg->name, arg->count_attr);
    }
    const od_attr_kind kind = arg->type_attr ? kind_of(schema, arg->type_attr) : OD_ATTR_TYPE;
    if ((arg->count_attr ? kind : attr_item_kind(kind)) != OD_ATTR_TYPE) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the type of '%s', %s, is neither a dtype such as float32 nor a type "
                       "attribute",
                       arg->name, arg->type_attr);
    }
  }
  return OD_OK;
}

static od_status check_modifiers(const od_schema *schema) {
  for (int64_t i = 0; i < schema->output_count; i++) {
    if (!schema->outputs[i]->flags) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "the output '%s' cannot be mut or optional",
                     schema->outputs[i]->name);
  }
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    if (arg->flags & OD_ARG_OPTIONAL && arg_is_list(schema, arg)) {
      return od_errorf(OD_INVALID_ARGUMENT, "the list '%s' cannot be optional; let it be empty",
                       arg->name);
    }
    if (arg->flags & OD_ARG_MUTABLE && !dtype_is_plain(arg->dtype)) {
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' cannot be mut, since it is a %s", arg->name,
                       od_dtype_name(arg->dtype));
    }
  }
  return OD_OK;
}

bool arg_is_list(const od_schema *schema, const od_arg_schema *arg) {
  return arg->count_attr || (arg->type_attr && attr_is_list(kind_of(schema, arg->type_attr)));
}

uint64_t schema_input_flags(const od_schema *schema) {
  uint64_t flags = 0;
  for (int64_t i = 0; i < schema->input_count; i++) flags |= schema->inputs[i]->flags;
  return flags;
}

od_status schema_parse(arena *memory, od_schema *schema) {
  scanner in = {schema->signature, schema->signature, memory};
  void *inputs = NULL;
  void *attrs = NULL;
  void *outputs = NULL;
  OD_TRY(scan_expect(&in, "("));
  OD_TRY(scan_section(&in, scan_arg, &inputs, &schema->input_count));
  scan_accept(&in, ";");
  OD_TRY(scan_section(&in, scan_attr, &attrs, &schema->attr_count));
  OD_TRY(scan_expect(&in, ")"));
  OD_TRY(scan_expect(&in, "->"));
  OD_TRY(scan_expect(&in, "("));
  OD_TRY(scan_section(&in, scan_arg, &outputs, &schema->output_count));
  OD_TRY(scan_expect(&in, ")"));
  OD_TRY(scan_end(&in));
  schema->inputs = inputs;
  schema->attrs = attrs;
  schema->outputs = outputs;
  for (int64_t i = 0; i < schema->attr_count; i++) {
    if (schema_attr_index(schema, schema->attrs[i]->name) != i) {
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' is declared twice", schema->attrs[i]->name);
    }
  }
  OD_TRY(check_args(schema, schema->inputs, schema->input_count));
  OD_TRY(check_args(schema, schema->outputs, schema->output_count));
  OD_TRY(check_modifiers(schema));
  return schema_resolve_sizes(memory, schema);
}

od_status constraints_parse(arena *memory, const char *constraints, const od_attr **out_lists,
                            int64_t *out_count) {
  int64_t most = 0;
  for (const char *c = constraints; *c; c++) most += *c == ':';
  *out_lists = NULL;
  *out_count = 0;
  if (!constraints[strspn(constraints, " ")]) return OD_OK;
  od_attr *lists = ARENA_NEW(memory, od_attr, most);
  if (!lists) return od_out_of_memory();
  *out_lists = lists;
  scanner in = {constraints, constraints, memory};
  do {
    const char *name;
    OD_TRY(scan_name(&in, &name));
    OD_TRY(scan_expect(&in, ":"));
    OD_TRY(scan_dtype_list(&in, name, &lists[(*out_count)++]));
  } while (scan_accept(&in, ","));
  return scan_end(&in);
}

bool names_include(const char *names, const char *name) {
  for (scanner in = {names, names, NULL}; in.next; in.next = strchr(in.next, ',')) {
    in.next += *in.next == ',';
    if (scan_sees(&in, name)) return true;
  }
  return false;
}

static bool accept_arg(scanner *in, const od_arg_schema *const *args, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (scan_accept(in, args[i]->name)) return true;
  }
  return false;
}

static od_status check_arg_names(const char *names, const od_schema *schema, bool outputs_too) {
  if (!*names) return OD_OK;
  scanner in = {names, names, NULL};
  do {
    if (!accept_arg(&in, schema->inputs, schema->input_count) &&
        !(outputs_too && accept_arg(&in, schema->outputs, schema->output_count))) {
      return scan_error(&in, outputs_too ? "the name of an input or output" : "an input's name");
    }
  } while (scan_accept(&in, ","));
  return scan_end(&in);
}

static od_status check_constraints(arena *memory, const char *constraints,
                                   const od_schema *schema) {
  const od_attr *lists;
  int64_t count;
  OD_TRY(constraints_parse(memory, constraints, &lists, &count));
  for (int64_t i = 0; schema && i < count; i++) {
    const od_attr_kind kind = kind_of(schema, lists[i].name);
    if (!kind) return schema_unknown_attr(schema, lists[i].name);
    if (attr_item_kind(kind) != OD_ATTR_TYPE) {
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' is not a type attribute", lists[i].name);
    }
  }
  return OD_OK;
}

od_status kernel_def_check(const od_kernel_def *def, const od_schema *schema) {
  int64_t buffer[64];
  arena memory = arena_over(buffer, sizeof buffer);
  od_status status = check_constraints(&memory, def->constraints, schema);
  arena_free(&memory);
  OD_TRY(od_status_prefix(status, "its constraints"));
  if (!schema || !def->compute) return OD_OK;
  OD_TRY(od_status_prefix(check_arg_names(def->host_memory, schema, true), "its host_memory"));
  OD_TRY(od_status_prefix(check_arg_names(def->device_memory, schema, false), "its device_memory"));
  return od_status_prefix(check_arg_names(def->in_place, schema, false), "its in_place");
}

int64_t schema_attr_index(const od_schema *schema, const char *name) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const char *candidate = schema->attrs[i]->name;
    if (candidate[0] == name[0] && strcmp(candidate, name) == 0) return i;
  }
  return -1;
}

od_status schema_unknown_attr(const od_schema *schema, const char *name) {
  text message = {0};
  suggestion search = {.wanted = name};
  text_append(&message, "%s has no attribute '%s' (it has %s", schema->name, name,
              schema->attr_count ? "" : "none");
  for (int64_t i = 0; i < schema->attr_count; i++) {
    text_append(&message, "%s%s", i ? ", " : "", schema->attrs[i]->name);
    suggestion_consider(&search, schema->attrs[i]->name);
  }
  text_append(&message, ")");
  suggestion_append(&search, &message);
  return text_to_error(&message, OD_INVALID_ARGUMENT);
}

od_status schema_check_value(const od_attr_schema *schema, const od_attr *value) {
  const bool is_list = attr_is_list(schema->kind);
  const int64_t measure = is_list ? value->count : value->value.integer;
  if (schema->minimum && measure < *schema->minimum) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "%sattribute '%s' is %" PRId64 ", but must be at least %" PRId64,
                     is_list ? "the length of " : "", schema->name, measure, *schema->minimum);
  }
  const od_attr_kind kind = attr_item_kind(schema->kind);
  for (int64_t i = 0; i < attr_item_count(value); i++) {
    const void *item = (const char *)attr_items(value) + (size_t)i * attr_item_bytes(kind);
    if (kind == OD_ATTR_TYPE && !dtype_is_valid(*(const od_dtype *)item)) {
      return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' is the unsupported dtype %d",
                       schema->name, *(const od_dtype *)item);
    }
    if (!schema->allowed || attr_list_has(schema->allowed, item)) continue;
    text message = {0};
    text_append(&message, "attribute '%s' is ", schema->name);
    attr_append_items(value, &message);
    text_append(&message, ", but must be one of ");
    attr_append_items(schema->allowed, &message);
    return text_to_error(&message, OD_INVALID_ARGUMENT);
  }
  return OD_OK;
}

bool signatures_match(const char *a, const char *b) {
  for (char quote = 0;; a++, b++) {
    if (!quote) {
      a += strspn(a, " \t\r\n");
      b += strspn(b, " \t\r\n");
    }
    if (*a != *b || !*a) return *a == *b;
    if (*a == quote) {
      quote = 0;
    } else if (!quote && (*a == '\'' || *a == '"')) {
      quote = *a;
    }
  }
}

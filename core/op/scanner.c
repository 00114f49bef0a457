#include "core/op/scanner.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>

#include "core/base/limits.h"
#include "core/op/attr.h"

#define KIND(kind) (1u << OD_KIND_##kind)
enum {
  REAL = KIND(FLOAT) | KIND(SIGNED) | KIND(UNSIGNED),
  EVERY_KIND = REAL | KIND(COMPLEX) | KIND(BOOL) | KIND(STRING) | KIND(OBJECT)
};

// Which dtypes a group has, by the minor version of the ABI that added them. The groups of ABI 1.0
// never gain a dtype, since the kernels that name them do not expect one.
enum { OF_1_0 = 1, OF_1_1 = 2 };

// A group has the dtypes of these kinds and versions whose bits are within the bounds.
static const struct {
  const char *name;
  unsigned kinds, versions, least_bits, most_bits;
} groups[] = {
    {"floating", KIND(FLOAT), OF_1_0, 0, UINT_MAX},
    {"signed", KIND(SIGNED), OF_1_0, 0, UINT_MAX},
    {"unsigned", KIND(UNSIGNED), OF_1_0, 0, UINT_MAX},
    {"integer", KIND(SIGNED) | KIND(UNSIGNED), OF_1_0, 0, UINT_MAX},
    {"real", REAL, OF_1_0, 0, UINT_MAX},
    {"complex", KIND(COMPLEX), OF_1_0, 0, UINT_MAX},
    {"numeric", REAL | KIND(COMPLEX), OF_1_0, 0, UINT_MAX},
    {"plain", REAL | KIND(COMPLEX) | KIND(BOOL), OF_1_0, 0, UINT_MAX},
    {"index", KIND(SIGNED), OF_1_0, 32, 64},
    {"float8", KIND(FLOAT), OF_1_1, 8, 8},
    {"packed", REAL, OF_1_1, 4, 4},
    {"narrow", REAL, OF_1_1, 4, 8},
    {"all", EVERY_KIND, OF_1_0 | OF_1_1, 0, UINT_MAX},
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_word_char(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static void skip_spaces(scanner *in) {
  while (*in->next == ' ' || (*in->next >= '\t' && *in->next <= '\r')) in->next++;
}

bool scan_sees(scanner *in, const char *token) {
  skip_spaces(in);
  size_t length = 0;
  for (; token[length]; length++) {
    if (in->next[length] != token[length]) return false;
  }
  return !is_word_char(token[0]) || !is_word_char(in->next[length]);
}

bool scan_accept(scanner *in, const char *token) {
  if (!scan_sees(in, token)) return false;
  in->next += strlen(token);
  return true;
}

od_status scan_expect(scanner *in, const char *token) {
  if (scan_accept(in, token)) return OD_OK;
  char quoted[16];
  (void)snprintf(quoted, sizeof quoted, "'%s'", token);
  return scan_error(in, quoted);
}

od_status scan_end(scanner *in) {
  skip_spaces(in);
  return *in->next ? scan_error(in, "nothing more") : OD_OK;
}

bool scan_sees_name(scanner *in) {
  skip_spaces(in);
  return is_word_char(*in->next) && !is_digit(*in->next) && *in->next != '_';
}

od_status scan_name(scanner *in, const char **out_name) {
  if (!scan_sees_name(in)) return scan_error(in, "a name");
  size_t length = 0;
  while (is_word_char(in->next[length])) length++;
  *out_name = arena_bytes_as_text(in->memory, in->next, length);
  in->next += length;
  return *out_name ? OD_OK : od_out_of_memory();
}

od_status scan_integer(scanner *in, int64_t *out_value) {
  char *end;
  errno = 0;
  *out_value = strtoll(in->next, &end, 10);
  if (end == in->next || errno || *end == '.') return scan_error(in, "a 64-bit integer");
  in->next = end;
  return OD_OK;
}

// The host's locale must not decide what a decimal point is.
static od_status scan_real(scanner *in, double *out_value) {
  const locale_t neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!neutral) return od_out_of_memory();
  char *end;
  *out_value = strtod_l(in->next, &end, neutral);
  freelocale(neutral);
  if (end == in->next) return scan_error(in, "a number");
  in->next = end;
  return OD_OK;
}

static od_status scan_string(scanner *in, od_string *out_string) {
  skip_spaces(in);
  const char *end = *in->next == '\'' || *in->next == '"' ? strchr(in->next + 1, *in->next) : NULL;
  if (!end) return scan_error(in, "text in quotes");
  out_string->size = (uint64_t)(end - in->next - 1);
  out_string->data = arena_bytes_as_text(in->memory, in->next + 1, out_string->size);
  in->next = end + 1;
  return out_string->data ? OD_OK : od_out_of_memory();
}

static od_dtype accept_dtype(scanner *in) {
#define ACCEPT(dtype, name, bits, kind, minor) \
  if (scan_accept(in, name)) return dtype;
  OD_FOR_EACH_DTYPE(ACCEPT)
#undef ACCEPT
  return OD_DTYPE_UNKNOWN;
}

od_dtype dtype_named(const char *name) {
  scanner in = {name, name, NULL};
  return accept_dtype(&in);
}

static od_status scan_dtype_or_group(scanner *in, dtype_set *set) {
  for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
    if (!scan_accept(in, groups[i].name)) continue;
    for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) {
      const uint64_t bits = od_dtype_bits(dtype);
      set->has[dtype] |= (groups[i].kinds >> od_dtype_kind_of(dtype) & 1) &&
                         (groups[i].versions >> od_dtype_abi_minor(dtype) & 1) &&
                         bits >= groups[i].least_bits && bits <= groups[i].most_bits;
    }
    return OD_OK;
  }
  const od_dtype dtype = accept_dtype(in);
  set->has[dtype] = true;
  return dtype ? OD_OK : scan_error(in, "a dtype such as float32, or a group such as floating");
}

od_status scan_dtype_set(scanner *in, dtype_set *out_set) {
  *out_set = (dtype_set){0};
  if (!scan_accept(in, "{")) return scan_dtype_or_group(in, out_set);
  do {
    OD_TRY(scan_dtype_or_group(in, out_set));
  } while (scan_accept(in, ","));
  return scan_expect(in, "}");
}

static od_status scan_shape(scanner *in, od_shape *out_shape) {
  OD_TRY(scan_expect(in, "["));
  int64_t dims[MAX_RANK];
  int64_t rank = scan_accept(in, "*") ? OD_UNKNOWN_RANK : 0;
  while (rank >= 0 && rank < MAX_RANK && !scan_sees(in, "]")) {
    if (rank) OD_TRY(scan_expect(in, ","));
    dims[rank] = OD_UNKNOWN_DIM;
    if (scan_sees(in, "-")) return scan_error(in, "a size or '?'");
    if (!scan_accept(in, "?")) OD_TRY(scan_integer(in, &dims[rank]));
    if (dims[rank++] < OD_UNKNOWN_DIM) return scan_error(in, "a size or '?'");
  }
  OD_TRY(scan_expect(in, "]"));
  return arena_shape(in->memory, od_shape_of(rank, dims), out_shape);
}

static od_status scan_item(scanner *in, od_attr_kind kind, void *item) {
  switch (kind) {
    case OD_ATTR_INT:
      return scan_integer(in, item);
    case OD_ATTR_FLOAT:
      return scan_real(in, item);
    case OD_ATTR_BOOL:
      *(uint8_t *)item = scan_accept(in, "true");
      return *(uint8_t *)item || scan_accept(in, "false") ? OD_OK : scan_error(in, "true or false");
    case OD_ATTR_STRING:
      return scan_string(in, item);
    case OD_ATTR_TYPE:
      *(od_dtype *)item = accept_dtype(in);
      return *(od_dtype *)item ? OD_OK : scan_error(in, "a dtype such as float32");
    case OD_ATTR_SHAPE:
      return scan_shape(in, item);
    default:
      return od_errorf(OD_INVALID_ARGUMENT, "a %s cannot be written as text", attr_kind_name(kind));
  }
}

od_status scan_items(scanner *in, const char *closer, od_attr *attr) {
  const od_attr_kind kind = attr_item_kind(attr->kind);
  const size_t item_bytes = attr_item_bytes(kind);
  char *items = NULL;
  int64_t capacity = 0;
  for (attr->count = 0; !scan_accept(in, closer); attr->count++) {
    if (attr->count) OD_TRY(scan_expect(in, ","));
    if (attr->count == capacity) {
      capacity = 2 * capacity + 4;
      char *larger = arena_array(in->memory, capacity, item_bytes);
      if (!larger) return od_out_of_memory();
      if (items) memcpy(larger, items, (size_t)attr->count * item_bytes);
      items = larger;
    }
    OD_TRY(scan_item(in, kind, items + (size_t)attr->count * item_bytes));
  }
  attr->value.items = items;
  return OD_OK;
}

od_status scan_value(scanner *in, od_attr *attr) {
  if (!attr_is_list(attr->kind)) return scan_item(in, attr->kind, &attr->value);
  OD_TRY(scan_expect(in, "["));
  return scan_items(in, "]", attr);
}

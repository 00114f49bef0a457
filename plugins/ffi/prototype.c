#include "plugins/ffi/prototype.h"

#include <limits.h>

#define WORD_SIZED(narrow, wide) (sizeof(long) == 8 ? (wide) : (narrow))

static const struct {
  const char *name;
  od_dtype dtype;
} named_types[] = {
    {"void", OD_DTYPE_UNKNOWN},
    {"float", OD_FLOAT32},
    {"double", OD_FLOAT64},
    {"int8_t", OD_INT8},
    {"int16_t", OD_INT16},
    {"int32_t", OD_INT32},
    {"int64_t", OD_INT64},
    {"uint8_t", OD_UINT8},
    {"uint16_t", OD_UINT16},
    {"uint32_t", OD_UINT32},
    {"uint64_t", OD_UINT64},
    {"size_t", WORD_SIZED(OD_UINT32, OD_UINT64)},
    {"ssize_t", WORD_SIZED(OD_INT32, OD_INT64)},
    {"ptrdiff_t", WORD_SIZED(OD_INT32, OD_INT64)},
};

// The words of one type, counted. C takes them in any order.
typedef struct type_words {
  int chars, shorts, ints, longs, signeds, unsigneds, named;
  od_dtype named_dtype;
} type_words;

static int integer_words(const type_words *words) {
  return words->chars + words->shorts + words->ints + words->longs + words->signeds +
         words->unsigneds;
}

// False if the word is no part of a type.
static bool count_word(const char *word, type_words *words) {
  const int before = integer_words(words) + words->named;
  words->chars += same(word, "char");
  words->shorts += same(word, "short");
  words->ints += same(word, "int") || same(word, "enum");
  words->longs += same(word, "long");
  words->signeds += same(word, "signed");
  words->unsigneds += same(word, "unsigned");
  for (size_t i = 0; i < sizeof named_types / sizeof *named_types; i++) {
    if (!same(word, named_types[i].name)) continue;
    words->named++;
    words->named_dtype = named_types[i].dtype;
  }
  return integer_words(words) + words->named > before;
}

// False if the words make none of the types that can be passed.
static bool dtype_of(const type_words *words, od_dtype *out) {
  const bool is_unsigned = words->unsigneds || (words->chars && !words->signeds && CHAR_MIN == 0);
  if (words->named) {
    *out = words->named_dtype;
    return words->named == 1 && !integer_words(words);
  }
  if (words->chars) {
    *out = is_unsigned ? OD_UINT8 : OD_INT8;
  } else if (words->shorts) {
    *out = is_unsigned ? OD_UINT16 : OD_INT16;
  } else if (words->longs == 2 || (words->longs && sizeof(long) == 8)) {
    *out = is_unsigned ? OD_UINT64 : OD_INT64;
  } else {
    *out = is_unsigned ? OD_UINT32 : OD_INT32;
  }
  return words->chars + words->shorts + (words->longs > 0) <= 1 && words->longs <= 2 &&
         words->chars + words->ints <= 1 && words->signeds + words->unsigneds <= 1;
}

static bool is_ignored(const char *word) {
  return same(word, "restrict") || same(word, "__restrict") || same(word, "__restrict__") ||
         same(word, "volatile") || same(word, "extern");
}

static od_status parse_declaration(const char **text, declaration *out) {
  type_words words = {0};
  int stars = 0;
  for (;;) {
    if (take(text, '*')) {
      stars++;
      continue;
    }
    const bool has_type = integer_words(&words) + words.named > 0;
    OD_TRY(take_name(text, has_type ? "a name" : "a type", &out->name));
    if (same(out->name.text, "const")) {
      out->is_const |= stars == 0;
    } else if (count_word(out->name.text, &words)) {
      if (same(out->name.text, "enum")) OD_TRY(take_name(text, "the enum's tag", &out->name));
    } else if (!is_ignored(out->name.text)) {
      if (has_type) break;
      return MISTAKE(
          "'%s' is not a plain C type of numbers; for a typedef, write what it stands for",
          out->name.text);
    }
  }
  if (take(text, '[')) {
    stars++;
    if (!take(text, ']')) return unexpected(text, "']'");
  }
  out->is_pointer = stars > 0;
  if (!dtype_of(&words, &out->dtype) || stars > 1 || starts_name(peek(text))) {
    return MISTAKE("the type at '%s' is not an integer, float or double, or a pointer to one",
                   out->name.text);
  }
  return OD_OK;
}

static od_status parse_parameter(const char **text, prototype *out) {
  if (out->count == MAX_PARAMETERS) return MISTAKE("it has over %d parameters", MAX_PARAMETERS);
  declaration *added = &out->parameters[out->count];
  OD_TRY(od_status_prefix(parse_declaration(text, added), "parameter %d", out->count + 1));
  if (!added->dtype && !added->is_pointer) return MISTAKE("%s cannot be void", added->name.text);
  for (int i = 0; i < out->count; i++) {
    if (same(out->parameters[i].name.text, added->name.text)) {
      return MISTAKE("two parameters are called %s", added->name.text);
    }
  }
  out->count++;
  return OD_OK;
}

static bool take_empty_list(const char **text) {
  const char *rest = *text;
  if (peek(&rest) && strncmp(rest, "void", 4) == 0) rest += 4;
  if (!take(&rest, ')')) return false;
  *text = rest;
  return true;
}

od_status prototype_parse(const char *text, prototype *out) {
  OD_TRY(parse_declaration(&text, &out->function));
  if (!take(&text, '(')) return unexpected(&text, "'('");
  if (!take_empty_list(&text)) {
    do {
      OD_TRY(parse_parameter(&text, out));
    } while (take(&text, ','));
    if (!take(&text, ')')) return unexpected(&text, "',' or ')'");
  }
  take(&text, ';');
  return expect_end(&text);
}

ffi_type *ffi_type_of(const declaration *declared) {
  static ffi_type *const types[OD_DTYPE_END] = {
      [OD_DTYPE_UNKNOWN] = &ffi_type_void, [OD_FLOAT32] = &ffi_type_float,
      [OD_FLOAT64] = &ffi_type_double,     [OD_INT8] = &ffi_type_sint8,
      [OD_INT16] = &ffi_type_sint16,       [OD_INT32] = &ffi_type_sint32,
      [OD_INT64] = &ffi_type_sint64,       [OD_UINT8] = &ffi_type_uint8,
      [OD_UINT16] = &ffi_type_uint16,      [OD_UINT32] = &ffi_type_uint32,
      [OD_UINT64] = &ffi_type_uint64};
  return declared->is_pointer ? &ffi_type_pointer : types[declared->dtype];
}

static void store_low_bits(od_dtype dtype, uint64_t bits, void *out) {
  const uint8_t byte = (uint8_t)bits;
  const uint16_t half = (uint16_t)bits;
  const uint32_t word = (uint32_t)bits;
  const uint64_t size = od_dtype_size(dtype);
  if (size == sizeof byte) memcpy(out, &byte, sizeof byte);
  if (size == sizeof half) memcpy(out, &half, sizeof half);
  if (size == sizeof word) memcpy(out, &word, sizeof word);
  if (size == sizeof bits) memcpy(out, &bits, sizeof bits);
}

od_status store_integer(const declaration *declared, int64_t value, c_value *out) {
  const od_dtype dtype = declared->dtype;
  if (is_real(dtype)) {
    store_real(dtype, (double)value, out);
    return OD_OK;
  }
  const bool is_signed =
      dtype == OD_INT8 || dtype == OD_INT16 || dtype == OD_INT32 || dtype == OD_INT64;
  const uint64_t bits = 8 * od_dtype_size(dtype);
  const uint64_t highest = (bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX) >> is_signed;
  const bool fits =
      value >= 0 ? (uint64_t)value <= highest : is_signed && (uint64_t)(-(value + 1)) <= highest;
  if (!fits) {
    return MISTAKE("%s is %lld, which its C type, %s, cannot hold", declared->name.text,
                   (long long)value, od_dtype_name(dtype));
  }
  store_low_bits(dtype, (uint64_t)value, out);
  return OD_OK;
}

void store_real(od_dtype dtype, double value, c_value *out) {
  const float narrow = (float)value;
  memcpy(out, dtype == OD_FLOAT32 ? (const void *)&narrow : &value, od_dtype_size(dtype));
}

void store_returned(od_dtype dtype, const c_value *returned, void *out) {
  if (is_real(dtype) || od_dtype_size(dtype) >= sizeof(ffi_arg)) {
    memcpy(out, returned, od_dtype_size(dtype));
  } else {
    store_low_bits(dtype, returned->widened, out);
  }
}

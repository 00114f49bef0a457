#include "sdk/libtensorflow/op_spec.h"

#include <ctype.h>

// Reads one spec, and writes its translation.
typedef struct translator {
  const char *next;
  od_wire_writer *out;
} translator;

static void emit_bytes(translator *self, od_string bytes) {
  od_wire_append(self->out, bytes.data, bytes.size);
}

static void emit(translator *self, const char *text) { emit_bytes(self, text_bytes(text)); }

static bool is(od_string word, const char *text) { return same_bytes(word, text_bytes(text)); }

static char peek(translator *self) {
  while (isspace((unsigned char)*self->next)) self->next++;
  return *self->next;
}

static bool accept(translator *self, const char *symbol) {
  if (!peek(self) || strncmp(self->next, symbol, strlen(symbol)) != 0) return false;
  self->next += strlen(symbol);
  return true;
}

// A name or a number. Empty if there is neither.
static od_string take_word(translator *self) {
  (void)peek(self);
  od_string word = {self->next, 0};
  while (isalnum((unsigned char)*self->next) || (*self->next && strchr("_.+-", *self->next))) {
    self->next++;
    word.size++;
  }
  return word;
}

static od_status expected(const translator *self, const char *what) {
  return *self->next ? od_errorf(OD_INVALID_ARGUMENT, "expected %s at '%s'", what, self->next)
                     : od_errorf(OD_INVALID_ARGUMENT, "expected %s at its end", what);
}

static od_status expect(translator *self, const char *symbol) {
  return accept(self, symbol) ? OD_OK : expected(self, symbol);
}

// opdock's word for a dtype or a group; "" for a dtype that it lacks; null for any other word.
static const char *dtype_word(od_string word) {
  static const char *const renamed[][2] = {{"float", "float32"},       {"double", "float64"},
                                           {"half", "float16"},        {"numbertype", "numeric"},
                                           {"numerictype", "numeric"}, {"realnumbertype", "real"},
                                           {"realnumerictype", "real"}};
  static const char *const lacked[] = {
      "qint8",          "quint8", "qint16", "quint16",         "qint32",
      "quantizedtype",  "int4",   "uint4",  "float8_e4m3fnuz", "float8_e4m3b11fnuz",
      "float8_e5m2fnuz"};
  for (size_t i = 0; i < sizeof renamed / sizeof *renamed; i++) {
    if (is(word, renamed[i][0])) return renamed[i][1];
  }
  for (size_t i = 0; i < sizeof lacked / sizeof *lacked; i++) {
    if (is(word, lacked[i])) return "";
  }
  for (od_dtype dtype = 1; dtype < OD_DTYPE_END && !is(word, "unknown"); dtype++) {
    if (!od_dtype_is_packed(dtype) && is(word, od_dtype_name(dtype))) return od_dtype_name(dtype);
  }
  return NULL;
}

static od_status lacked_dtype(od_string word) {
  return od_errorf(OD_UNIMPLEMENTED, "opdock has no dtype %.*s", (int)word.size, word.data);
}

static od_status translate_name(translator *self, od_string *out_name) {
  if (!isalpha((unsigned char)peek(self))) return expected(self, "a name");
  *out_name = take_word(self);
  emit_bytes(self, *out_name);
  emit(self, ": ");
  return expect(self, ":");
}

static od_status translate_argument(translator *self) {
  od_string name;
  OD_TRY(translate_name(self, &name));
  od_string word = take_word(self);
  if (is(word, "Ref") && peek(self) == '(') {
    return od_errorf(OD_UNIMPLEMENTED, "opdock has no reference arguments");
  }
  if (word.size && accept(self, "*")) {
    emit_bytes(self, word);
    emit(self, " * ");
    word = take_word(self);
  }
  if (!word.size) return expected(self, "a dtype or an attribute");
  const char *dtype = dtype_word(word);
  if (dtype && !*dtype) return lacked_dtype(word);
  emit_bytes(self, dtype ? text_bytes(dtype) : word);
  return OD_OK;
}

// Reads the escape sequence after a backslash. Returns zero if it is invalid, or if a signature
// cannot hold its character.
static char take_escape(translator *self) {
  static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
  const char *letter = *self->next ? strchr(letters, *self->next) : NULL;
  if (letter) {
    self->next++;
    return meanings[letter - letters];
  }
  const bool is_hex = *self->next == 'x';
  char digits[4] = "";
  self->next += is_hex;
  for (int i = 0; i < (is_hex ? 2 : 3) && *self->next; i++) {
    if (!strchr(is_hex ? "0123456789abcdefABCDEF" : "01234567", *self->next)) break;
    digits[i] = *self->next++;
  }
  return (char)strtol(digits, NULL, is_hex ? 16 : 8);
}

// A signature has no escapes, so the text is put into whichever quotes it does not hold.
static od_status translate_string(translator *self) {
  const char quote = peek(self);
  if (quote != '\'' && quote != '"') return expected(self, "text in quotes");
  const uint64_t start = self->out->size;
  bool has_single = false, has_double = false;
  emit(self, "'");
  for (self->next++; *self->next != quote;) {
    if (!*self->next) return expected(self, "a closing quote");
    char letter = *self->next++;
    if (letter == '\\') letter = take_escape(self);
    has_single |= letter == '\'';
    has_double |= letter == '"';
    if (!letter || (has_single && has_double)) {
      return od_errorf(OD_UNIMPLEMENTED,
                       "a string has an unknown escape, a zero byte, or both kinds of quote");
    }
    od_wire_append(self->out, &letter, 1);
  }
  self->next++;
  emit(self, has_single ? "\"" : "'");
  if (has_single && start < self->out->size) self->out->data[start] = '"';
  return OD_OK;
}

// Translates a set whose '{' has been read. Dtypes that opdock lacks are left out.
static od_status translate_set(translator *self, od_attr_kind *out_kind) {
  *out_kind = peek(self) == '\'' || peek(self) == '"' ? OD_ATTR_STRING : OD_ATTR_TYPE;
  const char *separator = "{";
  od_string word = {"", 0};
  do {
    if (peek(self) == '}' && *separator == ',') break;
    const char *dtype = "";
    if (*out_kind == OD_ATTR_TYPE) {
      dtype = dtype_word(word = take_word(self));
      if (!dtype) self->next = word.data;
      if (!dtype) return expected(self, "a dtype");
      if (!*dtype) continue;
    }
    emit(self, separator);
    separator = ", ";
    emit(self, dtype);
    if (*out_kind == OD_ATTR_STRING) OD_TRY(translate_string(self));
  } while (accept(self, ","));
  if (*separator == '{') return lacked_dtype(word);
  emit(self, "}");
  return expect(self, "}");
}

static od_status translate_kind(translator *self, od_attr_kind *out_kind) {
  static const char *const kinds[] = {NULL,   "int",   "float",  "bool", "string",
                                      "type", "shape", "tensor", "func"};
  if (accept(self, "{")) return translate_set(self, out_kind);
  const od_string word = take_word(self);
  for (*out_kind = OD_ATTR_INT; *out_kind <= OD_ATTR_FUNCTION; ++*out_kind) {
    if (!is(word, kinds[*out_kind])) continue;
    emit(self, *out_kind == OD_ATTR_FUNCTION ? "function" : kinds[*out_kind]);
    return OD_OK;
  }
  *out_kind = OD_ATTR_TYPE;
  const char *group =
      word.size > 4 && memcmp(word.data + word.size - 4, "type", 4) == 0 ? dtype_word(word) : NULL;
  if (!group) self->next = word.data;
  if (!group) return expected(self, "a kind such as int, list(float) or {float, double}");
  emit(self, group);
  return *group ? OD_OK : lacked_dtype(word);
}

// A TensorShapeProto as text: "{ dim { size: 2 } dim { size: -1 } }" or "{ unknown_rank: true }".
static od_status translate_shape(translator *self) {
  OD_TRY(expect(self, "{"));
  emit(self, "[");
  for (const char *separator = ""; !accept(self, "}"); (void)accept(self, ",")) {
    if (accept(self, "unknown_rank")) {
      OD_TRY(expect(self, ":"));
      if (!is(take_word(self), "false")) emit(self, "*");
      continue;
    }
    OD_TRY(expect(self, "dim"));
    (void)accept(self, ":");
    OD_TRY(expect(self, "{"));
    const od_string size =
        accept(self, "size") && accept(self, ":") ? take_word(self) : text_bytes("0");
    emit(self, separator);
    separator = ", ";
    emit_bytes(self, is(size, "-1") ? text_bytes("?") : size);
    OD_TRY(expect(self, "}"));
  }
  emit(self, "]");
  return OD_OK;
}

// "DT_FLOAT" and so on.
static od_status translate_dtype_value(translator *self) {
  if (!accept(self, "DT_")) return expected(self, "a dtype such as DT_FLOAT");
  const od_string word = take_word(self);
  char lower[32] = "";
  for (size_t i = 0; i < word.size && i + 1 < sizeof lower; i++)
    lower[i] = (char)tolower((unsigned char)word.data[i]);
  const char *dtype = dtype_word(text_bytes(lower));
  if (!dtype || !*dtype) return lacked_dtype(word);
  emit(self, dtype);
  return OD_OK;
}

static od_status translate_item(translator *self, od_attr_kind kind) {
  if (kind == OD_ATTR_STRING) return translate_string(self);
  if (kind == OD_ATTR_SHAPE) return translate_shape(self);
  if (kind == OD_ATTR_TYPE) return translate_dtype_value(self);
  if (kind == OD_ATTR_TENSOR || kind == OD_ATTR_FUNCTION) {
    return od_errorf(OD_UNIMPLEMENTED, "in opdock a tensor or a function has no default");
  }
  od_string word = take_word(self);
  if (!word.size) return expected(self, "a value");
  if (kind == OD_ATTR_BOOL && (is(word, "True") || is(word, "1"))) word = text_bytes("true");
  if (kind == OD_ATTR_BOOL && (is(word, "False") || is(word, "0"))) word = text_bytes("false");
  if (kind == OD_ATTR_FLOAT && word.data[word.size - 1] == 'f' &&
      !memchr(word.data, 'n', word.size))
    word.size--;
  emit_bytes(self, word);
  return OD_OK;
}

static od_status translate_default(translator *self, od_attr_kind kind, bool is_list) {
  emit(self, " = ");
  if (!is_list) return translate_item(self, kind);
  OD_TRY(expect(self, "["));
  emit(self, "[");
  for (bool is_first = true; !accept(self, "]"); is_first = false) {
    if (!is_first) OD_TRY(expect(self, ","));
    if (!is_first) emit(self, ", ");
    OD_TRY(translate_item(self, kind));
  }
  emit(self, "]");
  return OD_OK;
}

// Whether the attribute's name is the first word after the colon of one of these specs.
static bool starts_an_argument(od_string attr, const spec_list *arguments) {
  for (int64_t i = 0; i < arguments->count; i++) {
    const char *colon = strchr(arguments->items[i], ':');
    translator reader = {colon ? colon + 1 : "", NULL};
    if (same_bytes(take_word(&reader), attr)) return true;
  }
  return false;
}

// An attribute that gives an argument's length is at least 1 unless it says otherwise.
static od_status translate_attr(translator *self, const spec_list *inputs,
                                const spec_list *outputs) {
  od_string name;
  od_attr_kind kind;
  OD_TRY(translate_name(self, &name));
  const bool is_list = accept(self, "list");
  if (is_list) OD_TRY(expect(self, "("));
  if (is_list) emit(self, "list(");
  OD_TRY(translate_kind(self, &kind));
  if (is_list) OD_TRY(expect(self, ")"));
  if (is_list) emit(self, ")");
  if (accept(self, ">=")) {
    emit(self, " >= ");
    OD_TRY(translate_item(self, OD_ATTR_INT));
  } else if (kind == (is_list ? OD_ATTR_TYPE : OD_ATTR_INT) &&
             (starts_an_argument(name, inputs) || starts_an_argument(name, outputs))) {
    emit(self, " >= 1");
  }
  return accept(self, "=") ? translate_default(self, kind, is_list) : OD_OK;
}

// Translates attribute specs if `inputs` and `outputs` are given, and argument specs otherwise.
static od_status translate_all(od_wire_writer *out, const char *opening, const spec_list *specs,
                               const spec_list *inputs, const spec_list *outputs) {
  od_wire_append(out, opening, strlen(opening));
  for (int64_t i = 0; i < specs->count; i++) {
    translator self = {specs->items[i], out};
    if (i) emit(&self, ", ");
    od_status status = inputs ? translate_attr(&self, inputs, outputs) : translate_argument(&self);
    if (!status && peek(&self)) status = expected(&self, "nothing more");
    OD_TRY(od_status_prefix(status, "the spec \"%s\"", specs->items[i]));
  }
  return OD_OK;
}

od_status write_signature(od_wire_writer *out, const spec_list *inputs, const spec_list *attrs,
                          const spec_list *outputs) {
  OD_TRY(translate_all(out, "(", inputs, NULL, NULL));
  OD_TRY(translate_all(out, attrs->count ? "; " : "", attrs, inputs, outputs));
  OD_TRY(translate_all(out, ") -> (", outputs, NULL, NULL));
  od_wire_append(out, ")", sizeof ")");
  od_string unused;
  return od_wire_finish(out, &unused);
}

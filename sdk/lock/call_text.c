#include "sdk/lock/call_text.h"

#include <inttypes.h>
#include <locale.h>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"
#include "sdk/lock/words.h"

// With the fewest digits that read back as the same number.
static void print_real(FILE *out, double value) {
  char text[32];
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  fputs(text, out);
}

static void print_shape(FILE *out, od_shape shape) {
  fputs(shape.rank < 0 ? "[*" : "[", out);
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    if (axis) fputc(',', out);
    if (shape.dims[axis] < 0) {
      fputc('?', out);
    } else {
      fprintf(out, "%" PRId64, shape.dims[axis]);
    }
  }
  fputc(']', out);
}

static bool print_string(FILE *out, od_string text) {
  const char quote = text.size && memchr(text.data, '\'', text.size) ? '"' : '\'';
  if (text.size && (memchr(text.data, quote, text.size) || memchr(text.data, 0, text.size)))
    return false;
  fputc(quote, out);
  print_escaped(out, text.data, text.size);
  fputc(quote, out);
  return true;
}

static bool print_item(FILE *out, od_attr_kind kind, const void *items, int64_t index) {
  switch (kind) {
    case OD_ATTR_INT:
      return fprintf(out, "%" PRId64, ((const int64_t *)items)[index]) > 0;
    case OD_ATTR_FLOAT:
      print_real(out, ((const double *)items)[index]);
      return true;
    case OD_ATTR_BOOL:
      return fputs(((const uint8_t *)items)[index] ? "true" : "false", out) >= 0;
    case OD_ATTR_STRING:
      return print_string(out, ((const od_string *)items)[index]);
    case OD_ATTR_TYPE:
      return fputs(od_dtype_name(((const od_dtype *)items)[index]), out) >= 0;
    case OD_ATTR_SHAPE:
      print_shape(out, ((const od_shape *)items)[index]);
      return true;
    default:
      return false;
  }
}

static bool print_attrs(FILE *out, const od_op_call *call) {
  for (const od_attr *attr = call->attrs; attr < call->attrs + call->attr_count; attr++) {
    if (!attr->kind) return false;
    const bool is_list = attr->kind & OD_ATTR_LIST;
    fprintf(out, " %s=%s", attr->name, is_list ? "[" : "");
    for (int64_t i = 0; i < (is_list ? attr->count : 1); i++) {
      if (i) fputc(',', out);
      if (!print_item(out, attr->kind & ~OD_ATTR_LIST, is_list ? attr->value.items : &attr->value,
                      i))
        return false;
    }
    if (is_list) fputc(']', out);
  }
  return true;
}

static void print_values(FILE *out, const od_tensor *value) {
  const od_dtype_kind kind = od_dtype_kind_of(value->dtype);
  if (kind == OD_KIND_STRING || kind == OD_KIND_COMPLEX || kind == OD_KIND_OBJECT) return;
  for (int64_t i = 0; i < value->count; i++) {
    fputc(i ? ',' : '{', out);
    if (od_dtype_is_floating(value->dtype)) {
      print_real(out, od_tensor_real(value, i));
    } else {
      fprintf(out, "%" PRId64, od_tensor_int(value, i));
    }
  }
  if (value->count) fputc('}', out);
}

static bool print_observed(FILE *out, const od_observed_call *observed, bool is_member) {
  fputc(' ', out);
  print_word(out, observed->call.op);
  for (const od_observed_input *input = observed->inputs;
       input < observed->inputs + observed->input_count; input++) {
    if (input->dtype == OD_DTYPE_ABSENT) {
      fputs(" -", out);
      continue;
    }
    if (!od_shape_is_known(input->shape)) return false;
    fprintf(out, " %s%s", input->is_constant ? "const:" : "", od_dtype_name(input->dtype));
    print_shape(out, input->shape);
    if (input->value) print_values(out, input->value);
    if (is_member) fprintf(out, "@%" PRId64, input->id);
  }
  if (!print_attrs(out, &observed->call)) return false;
  if (is_member) fprintf(out, " >%" PRId64, observed->first_output_id);
  return true;
}

typedef struct text_writer {
  FILE *out;
  char *text;
  size_t size;
  locale_t neutral, earlier;  // The host's locale must not decide what a decimal point is.
} text_writer;

static bool writer_open(text_writer *self) {
  self->neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  self->out = self->neutral ? open_memstream(&self->text, &self->size) : NULL;
  if (self->out) self->earlier = uselocale(self->neutral);
  if (self->neutral && !self->out) freelocale(self->neutral);
  return self->out;
}

static char *writer_close(text_writer *self, bool is_whole) {
  uselocale(self->earlier);
  freelocale(self->neutral);
  is_whole &= !ferror(self->out);
  if (fclose(self->out) == 0 && is_whole) return self->text;
  free(self->text);
  return NULL;
}

char *call_key(const od_op_call *call) {
  text_writer writer = {0};
  if (!writer_open(&writer)) return NULL;
  print_word(writer.out, device_kind_of(call->stream));
  fputc(' ', writer.out);
  print_word(writer.out, call->op);
  return writer_close(&writer, print_attrs(writer.out, call));
}

char *observed_text(const od_observed_call *const *calls, int64_t count) {
  text_writer writer = {0};
  if (!writer_open(&writer)) return NULL;
  bool is_whole = true, is_dynamic = false;
  for (int64_t i = 0; i < count; i++) is_dynamic |= calls[i]->has_dynamic_shapes;
  print_word(writer.out, device_kind_of(calls[0]->call.stream));
  fputs(is_dynamic ? " dynamic" : " static", writer.out);
  for (int64_t i = 0; i < count && is_whole; i++) {
    if (i) fputs(" ;", writer.out);
    is_whole = print_observed(writer.out, calls[i], count > 1);
  }
  return writer_close(&writer, is_whole);
}

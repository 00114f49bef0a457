// A case as text.
#include <inttypes.h>

#include "sdk/cli/text.h"
#include "sdk/conformance/cases/case.h"
#include "sdk/conformance/cases/elements.h"

enum { SHOWN_ELEMENTS = 8 };

static void print_tensor(FILE *out, const od_tensor *tensor) {
  fprintf(out, "%s%s {", od_dtype_name(tensor->dtype),
          od_shape_format(od_tensor_shape(tensor)).text);
  for (int64_t i = 0; i < tensor->count && i < SHOWN_ELEMENTS; i++) {
    fprintf(out, "%s%s", separator(i), element_format(tensor, i).text);
  }
  fputs(tensor->count > SHOWN_ELEMENTS ? ", ...}" : "}", out);
}

static void print_item(FILE *out, od_attr_kind kind, const void *item) {
  od_attr one = {0};
  memcpy(&one.value, item, attr_item_size(kind));
  switch (kind) {
    case OD_ATTR_INT:
      fprintf(out, "%" PRId64, one.value.integer);
      break;
    case OD_ATTR_FLOAT:
      fprintf(out, "%g", one.value.real);
      break;
    case OD_ATTR_BOOL:
      fputs(one.value.boolean ? "true" : "false", out);
      break;
    case OD_ATTR_STRING:
      fprintf(out, "'%.*s'", (int)one.value.string.size, one.value.string.data);
      break;
    case OD_ATTR_TYPE:
      fputs(od_dtype_name(one.value.type), out);
      break;
    case OD_ATTR_SHAPE:
      fputs(od_shape_format(one.value.shape).text, out);
      break;
    case OD_ATTR_TENSOR:
      print_tensor(out, one.value.tensor);
      break;
    default:
      fputs("a function", out);
  }
}

static void print_attr(FILE *out, const od_attr *attr) {
  const od_attr_kind kind = attr->kind & ~OD_ATTR_LIST;
  fprintf(out, "%s=", attr->name);
  if (kind == attr->kind) {
    print_item(out, kind, &attr->value);
    return;
  }
  fputc('[', out);
  for (int64_t i = 0; i < attr->count; i++) {
    fputs(separator(i), out);
    print_item(out, kind, (const char *)attr->value.items + (size_t)i * attr_item_size(kind));
  }
  fputc(']', out);
}

static void print_step(FILE *out, const step *self) {
  fprintf(out, "%s(", self->op);
  for (int i = 0; i < self->attr_count; i++) {
    fputs(separator(i), out);
    print_attr(out, &self->attrs[i]);
  }
  fputc(')', out);
  for (int i = 0; i < self->input_count; i++) {
    const step_input *input = &self->inputs[i];
    od_dtype dtype;
    const od_arg_schema *argument = step_argument(self, false, i, &dtype);
    fprintf(out, "\n  %s = ", argument ? argument->name : "?");
    if (input->is_absent) {
      fputs("absent", out);
    } else if (input->tensor) {
      print_tensor(out, input->tensor);
    } else {
      fprintf(out, "output %d of step %d", (int)input->output, (int)input->step);
    }
  }
}

void case_describe(const test_case *self, char *text, size_t capacity) {
  memset(text, 0, capacity);
  FILE *out = fmemopen(text, capacity - 1, "w");
  if (!out) return;
  for (int i = 0; i < self->step_count; i++) {
    if (self->step_count > 1) fprintf(out, "%sstep %d: ", i ? "\n" : "", i);
    print_step(out, self->steps[i]);
  }
  fclose(out);
}

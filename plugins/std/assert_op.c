// Assert, whose message shows its data in the form that TensorFlow's does.
#include <inttypes.h>

#include "opdock/sdk/elements.h"
#include "opdock/sdk/state.h"
#include "plugins/std/arguments.h"

// What does not fit is dropped.
typedef struct message {
  char text[4096];
  size_t used;
} message;

static bool is_full(const message *out) { return out->used + 1 >= sizeof out->text; }

__attribute__((format(printf, 2, 3))) static void add(message *out, const char *format, ...) {
  if (is_full(out)) return;
  va_list arguments;
  va_start(arguments, format);
  const int length =
      vsnprintf(out->text + out->used, sizeof out->text - out->used, format, arguments);
  va_end(arguments);
  if (length > 0) out->used += (size_t)length;
}

static void add_escaped(message *out, od_string string) {
  static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
  for (uint64_t i = 0; i < string.size && !is_full(out); i++) {
    const unsigned char byte = (unsigned char)string.data[i];
    const char *found = byte ? strchr(special, byte) : NULL;
    if (found) {
      add(out, "\\%c", letters[found - special]);
    } else {
      add(out, byte < ' ' || byte == 0x7f ? "\\%03o" : "%c", byte);
    }
  }
}

// Short, unless that would read back as another number.
static void add_real(message *out, double value, bool is_double) {
  char text[32];
  (void)snprintf(text, sizeof text, "%.*g", is_double ? 15 : 6, value);
  if ((is_double ? strtod(text, NULL) : strtof(text, NULL)) == value) {
    add(out, "%s", text);
  } else {
    add(out, "%.*g", is_double ? 17 : 9, value);
  }
}

static void add_element(message *out, const od_tensor *tensor, int64_t index) {
  if (od_dtype_is_floating(tensor->dtype)) {
    add_real(out, od_tensor_real(tensor, index), tensor->dtype == OD_FLOAT64);
  } else if (tensor->dtype == OD_STRING) {
    add_escaped(out, ((const od_string *)tensor->data)[index]);
  } else if (tensor->dtype == OD_UINT64) {
    add(out, "%" PRIu64, ((const uint64_t *)tensor->data)[index]);
  } else if (tensor->dtype == OD_COMPLEX64 || tensor->dtype == OD_COMPLEX128 ||
             od_dtype_size(tensor->dtype) == 0) {
    add(out, "?");
  } else {
    add(out, "%" PRId64, od_tensor_int(tensor, index));
  }
}

// How many of the axes after the first start again at this element: each has a pair of brackets.
static int64_t axes_starting_at(const od_tensor *tensor, int64_t index) {
  int64_t axes = 0;
  for (int64_t axis = tensor->rank - 1; axis > 0 && index % tensor->dims[axis] == 0; axis--) {
    index /= tensor->dims[axis];
    axes++;
  }
  return axes;
}

static void add_repeated(message *out, char character, int64_t count) {
  for (int64_t i = 0; i < count; i++) add(out, "%c", character);
}

static void add_tensor(message *out, const od_tensor *tensor, int64_t limit) {
  const int64_t shown = limit < 0 || limit > tensor->count ? tensor->count : limit;
  for (int64_t i = 0; i < shown && !is_full(out); i++) {
    const int64_t starting = axes_starting_at(tensor, i);
    if (i > 0) add_repeated(out, starting ? ']' : ' ', starting ? starting : 1);
    add_repeated(out, '[', starting);
    add_element(out, tensor, i);
  }
  if (shown > 0 && tensor->rank > 1) {
    if (!axes_starting_at(tensor, shown)) add(out, "...");
    add_repeated(out, ']', tensor->rank - 1);
  }
  if (shown < tensor->count) add(out, "...");
}

static od_status assert_shape(void *user_data, od_node *node) {
  (void)user_data;
  return require_scalar(node, 0, "condition");
}

static od_status create_assert(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const int64_t limit = od_node_int(node, "summarize");
  return od_kernel_from_state(&limit, sizeof limit, out_kernel);
}

static od_status compute_assert(void *kernel, od_compute *call) {
  if (od_tensor_int(call->inputs[0], 0)) return OD_OK;
  message data = {.used = 0};
  for (int64_t i = 1; i < call->input_count; i++) {
    add(&data, " [");
    add_tensor(&data, call->inputs[i], *(const int64_t *)kernel);
    add(&data, "]");
  }
  return od_errorf(OD_INVALID_ARGUMENT, "assertion failed:%s%s", data.text,
                   is_full(&data) ? "..." : "");
}

OD_OP("Assert", "(condition: bool, data: T; T: list(type) >= 1, summarize: int = 3) -> ()",
      .shape = assert_shape, .flags = OD_OP_STATEFUL,
      .doc = "Fails unless the condition holds, showing the first elements of the data.");
OD_KERNEL("Assert", OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .compute = compute_assert,
          .create = create_assert, .destroy = free, .flags = OD_KERNEL_CONCURRENT,
          .host_memory = "condition, data");

// Ops that show what a kernel was given, and ops that some frameworks cannot take.
#include <opdock/cuda.h>
#include <opdock/plugin.h>
#include <opdock/sdk/state.h>
#include <stdatomic.h>
#include <time.h>

enum { TEXT_BYTES = 512 };

typedef struct text {
  char chars[TEXT_BYTES];
} text;

#define APPEND(to, ...) \
  (void)snprintf((to).chars + strlen((to).chars), TEXT_BYTES - strlen((to).chars), __VA_ARGS__)

static od_status vector_of(void *size, od_node *node) {
  return od_node_set_output_shape(node, 0, od_shape_of(1, size));
}

static od_status write_text(void *kernel, od_compute *call) {
  memcpy(call->outputs[0]->data, kernel, TEXT_BYTES);
  return OD_OK;
}

static od_status create_echo(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  text out = {""};
  APPEND(out, "%lld %.12g %d %s %s %s", (long long)od_node_int(node, "count"),
         od_node_float(node, "limit"), od_node_bool(node, "flag"), od_node_string(node, "mode"),
         od_dtype_name(od_node_type(node, "kind")),
         od_shape_format(od_node_attr(node, "extent", OD_ATTR_SHAPE)->value.shape).text);
  const od_attr *flags = od_node_list(node, "flags", OD_ATTR_BOOL);
  for (int64_t i = 0; i < flags->count; i++) APPEND(out, " %d", flags->value.booleans[i]);
  const od_attr *kinds = od_node_list(node, "kinds", OD_ATTR_TYPE);
  for (int64_t i = 0; i < kinds->count; i++)
    APPEND(out, " %s", od_dtype_name(kinds->value.types[i]));
  return od_kernel_from_state(&out, sizeof out, out_kernel);
}

static od_status create_join(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  text out = {""};
  const od_attr *words = od_node_list(node, "words", OD_ATTR_STRING);
  for (int64_t i = 0; i < words->count; i++) APPEND(out, "<%s>", words->value.strings[i].data);
  return od_kernel_from_state(&out, sizeof out, out_kernel);
}

static int64_t text_bytes = TEXT_BYTES, unknown_size = OD_UNKNOWN_DIM, one = 1, four = 4;

OD_OP("Echo",
      "(x: float32; count: int = -3, limit: float = inf, flag: bool = true, mode: string = 'a\"b',"
      " kind: type = int8, extent: shape = [*], flags: list(bool) = [true, false],"
      " kinds: list(type) = [float16]) -> (text: uint8)",
      .shape = vector_of, .user_data = &text_bytes);
OD_KERNEL("Echo", "cpu", "", OD_PRIORITY_DEFAULT, .compute = write_text, .create = create_echo,
          .destroy = free);

OD_OP("Join", "(; words: list(string) = ['x']) -> (text: uint8)", .shape = vector_of,
      .user_data = &text_bytes);
OD_KERNEL("Join", "cpu", "", OD_PRIORITY_DEFAULT, .compute = write_text, .create = create_join,
          .destroy = free);

// The input's address and the CUDA stream, as halves, since JAX has no 64-bit integers by default.
static od_status locate(void *kernel, od_compute *call) {
  const od_cuda *cuda = kernel;
  const void *found[] = {cuda ? cuda->address(call->inputs[0]->span) : call->inputs[0]->data,
                         cuda ? cuda->native_stream(call->stream) : NULL};
  memcpy(call->outputs[0]->data, found, sizeof found);
  return OD_OK;
}

static od_status find_cuda(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  *out_kernel = (void *)od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
  return OD_OK;
}

OD_OP("Locate", "(x: T; T: plain) -> (place: uint32)", .shape = vector_of, .user_data = &four);
OD_KERNEL("Locate", "cpu", "", OD_PRIORITY_DEFAULT, .compute = locate,
          .flags = OD_KERNEL_STRIDED_INPUTS);
OD_KERNEL("Locate", "cuda", "", OD_PRIORITY_DEFAULT, .compute = locate, .create = find_cuda,
          .host_memory = "place");

static od_status keep_positives(void *kernel, od_compute *call) {
  (void)kernel;
  const float *x = call->inputs[0]->data;
  int64_t count = 0;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) count += x[i] > 0;
  OD_TRY(od_compute_allocate_output(call, 0, od_shape_of(1, &count)));
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    if (x[i] > 0) *y++ = x[i];
  }
  return OD_OK;
}

OD_OP("Positives", "(x: float32) -> (y: float32)", .shape = vector_of, .user_data = &unknown_size);
OD_KERNEL("Positives", "cpu", "", OD_PRIORITY_DEFAULT, .compute = keep_positives);

// Gives the input of the call before, which it has kept.
typedef struct delay {
  const od_host *host;
  od_tensor *kept;
} delay;

static od_status create_delay(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  return od_kernel_from_state(&(delay){node->host, NULL}, sizeof(delay), out_kernel);
}

static od_status swap_delayed(void *kernel, od_compute *call) {
  delay *self = kernel;
  if (call->inputs[0]->count != 1) return od_errorf(OD_INVALID_ARGUMENT, "x must be one number");
  *(float *)call->outputs[0]->data = self->kept ? *(const float *)self->kept->data : 0;
  self->host->tensor_release(self->kept);
  self->kept = self->host->tensor_retain(call->inputs[0]);
  return OD_OK;
}

static void destroy_delay(void *kernel) {
  ((delay *)kernel)->host->tensor_release(((delay *)kernel)->kept);
  free(kernel);
}

OD_OP("Delay", "(x: float32) -> (y: float32)", .shape = vector_of, .user_data = &one,
      .flags = OD_OP_STATEFUL);
OD_KERNEL("Delay", "cpu", "", OD_PRIORITY_DEFAULT, .compute = swap_delayed, .create = create_delay,
          .destroy = destroy_delay);

// Sets the first element to 1, and waits for another thread to set it to 2 or to stop the run.
static od_status await_answer(void *kernel, od_compute *call) {
  (void)kernel;
  _Atomic int32_t *mailbox = call->inputs[0]->data;
  *mailbox = 1;
  for (int waited_ms = 0; waited_ms < 30000; waited_ms++) {
    *(int32_t *)call->outputs[0]->data = *mailbox;
    if (*(int32_t *)call->outputs[0]->data == 2) return OD_OK;
    OD_TRY(od_compute_check_cancelled(call));
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  return od_errorf(OD_ABORTED, "nobody answered");
}

OD_OP("Await", "(mailbox: int32) -> (answer: int32)", .shape = vector_of, .user_data = &one);
OD_KERNEL("Await", "cpu", "", OD_PRIORITY_DEFAULT, .compute = await_answer);

OD_OP("Length", "(text: string) -> (length: int32)", .shape = od_shape_like_first_input);
OD_PLUGIN("probes", "1.0.0");

// Kernels that meet with an accident when they are told to, for the tests of isolation.
#include <opdock/plugin.h>
#include <signal.h>
#include <unistd.h>

enum {
  NONE,
  SEGFAULT,
  ABORT,
  EXIT,
  OVERFLOW,
  HANG,
  KILL,
  STOP,
  IN_TASK,
  ERROR,
  SCRIBBLE,
  NAP,
  POLL,
  WORK
};

__attribute__((noinline)) static void write_nowhere(void) {
  static volatile int *volatile nowhere;
  *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference)
}

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static int64_t descend(int64_t depth) {
  volatile char frame[256] = {0};
  return depth < 0 ? 0 : descend(depth + 1) + frame[depth % 256];
}

static void fail_in_last_item(void *count, int64_t begin, int64_t end, int64_t worker,
                              void *scratch) {
  (void)begin, (void)worker, (void)scratch;
  if (end == *(int64_t *)count) write_nowhere();
}

static od_status suffer(int64_t accident, od_compute *call) {
  int64_t items = 64;
  if (accident == SEGFAULT) write_nowhere();
  if (accident == ABORT) abort();
  if (accident == EXIT) exit(3);
  if (accident == OVERFLOW) items = descend(0);
  if (accident == HANG) {
    for (;;) pause();
  }
  if (accident == KILL || accident == STOP) (void)raise(accident == KILL ? SIGKILL : SIGSTOP);
  if (accident == IN_TASK)
    return od_compute_parallel_for(call, items, 1, 0, fail_in_last_item, &items);
  if (accident == ERROR) return od_errorf(OD_OUT_OF_RANGE, "as it was told");
  if (accident == SCRIBBLE) memset(call->inputs[0]->data, 0xFF, od_tensor_bytes(call->inputs[0]));
  // About a millisecond of arithmetic.
  for (volatile double sum = 0; accident == WORK && sum < 300000;) sum = sum + 1;
  if (accident == NAP) usleep(300000);
  for (; accident == POLL; usleep(1000)) OD_TRY(od_compute_check_cancelled(call));
  return OD_OK;
}

static int32_t number_in(const od_tensor *scalar) { return *(const int32_t *)scalar->data; }

static od_status twice(void *unused, od_compute *call) {
  (void)unused;
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data;
  for (int64_t i = 0, count = call->inputs[0]->count; i < count; i++) y[i] = 2 * x[i];
  return suffer(number_in(call->inputs[1]), call);
}

static od_status shape_of_twice(void *unused, od_node *node) {
  (void)unused;
  return suffer(od_node_int(node, "in_shape"), NULL);
}

static od_status create_twice(void *unused, od_node *node, void **out_kernel) {
  *out_kernel = unused;
  return suffer(od_node_int(node, "in_create"), NULL);
}

OD_OP("Twice",
      "(x: float32[...], accident: int32[]; in_shape: int = 0, in_create: int = 0) -> (y: "
      "float32[...])",
      .shape = shape_of_twice);
OD_KERNEL("Twice", "cpu", "", OD_PRIORITY_DEFAULT, .compute = twice, .create = create_twice,
          .flags = OD_KERNEL_CONCURRENT);

static od_status process_id(void *unused, od_compute *call) {
  (void)unused;
  *(int32_t *)call->outputs[0]->data = getpid();
  return OD_OK;
}

OD_OP("ProcessId", "(ignored: int32[]) -> (id: int32[])");
OD_KERNEL("ProcessId", "cpu", "", OD_PRIORITY_DEFAULT, .compute = process_id);

static od_status bump(void *unused, od_compute *call) {
  (void)unused;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) ((float *)call->inputs[0]->data)[i]++;
  return suffer(number_in(call->inputs[1]), call);
}

OD_OP("Bump", "(table: mut float32[...], accident: int32[]) -> ()");
OD_KERNEL("Bump", "cpu", "", OD_PRIORITY_DEFAULT, .compute = bump);

typedef struct memory {
  const od_host *host;
  od_tensor *kept;
} memory;

static od_status create_memory(void *unused, od_node *node, void **out_kernel) {
  (void)unused;
  memory *made = *out_kernel = malloc(sizeof *made);
  if (made) *made = (memory){node->host, NULL};
  return made ? OD_OK : od_out_of_memory();
}

static void destroy_memory(void *self) {
  ((memory *)self)->host->tensor_release(((memory *)self)->kept);
  free(self);
}

// Gives the input of the call before, which it has kept.
static od_status delay(void *untyped, od_compute *call) {
  memory *self = untyped;
  OD_TRY(od_compute_set_output(call, 0, self->kept ? self->kept : call->inputs[0]));
  self->host->tensor_release(self->kept);
  self->kept = self->host->tensor_retain(call->inputs[0]);
  return OD_OK;
}

OD_OP("Delay", "(x: T; T: {float32, string}) -> (y: T)", .flags = OD_OP_STATEFUL);
OD_KERNEL("Delay", "cpu", "", OD_PRIORITY_DEFAULT, .compute = delay, .create = create_memory,
          .destroy = destroy_memory);

static od_status shape_of_iota(void *unused, od_node *node) {
  (void)unused;
  const od_tensor *count = od_node_input_value(node, 0);
  return od_node_set_output_shape(
      node, 0, od_shape_of(1, &(int64_t){count ? number_in(count) : OD_UNKNOWN_DIM}));
}

// Only the kernel knows the second output's shape.
static od_status iota(void *unused, od_compute *call) {
  (void)unused;
  OD_TRY(
      od_compute_allocate_output(call, 1, od_shape_of(1, &(int64_t){call->outputs[0]->count / 2})));
  for (int side = 0; side < 2; side++) {
    for (int32_t i = 0; i < call->outputs[side]->count; i++)
      ((int32_t *)call->outputs[side]->data)[i] = i << side;
  }
  return OD_OK;
}

OD_OP("Iota", "(count: int32[]) -> (all: int32, even: int32)", .shape = shape_of_iota);
OD_KERNEL("Iota", "cpu", "", OD_PRIORITY_DEFAULT, .compute = iota);

// It crashes if the first element is 666.
static od_status relu(void *unused, od_compute *call) {
  (void)unused;
  const float *x = call->inputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++)
    ((float *)call->outputs[0]->data)[i] = x[i] < 0 ? 0 : x[i];
  return suffer(x[0] == 666 ? SEGFAULT : NONE, call);
}

OD_KERNEL("Relu", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = relu);
OD_PLUGIN("accidents", "1.0.0");

// y = gain × x², with a gradient and a pool of one thread: for faults that take time or a
// declaration to show.
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "opdock/sdk/cases.h"
#include "tests/sdk/conformance/fault.h"

typedef struct squarer {
  int64_t calls;
  const float *address;
  int64_t count;
  float first, last;
  sem_t stop;
  pthread_t helper;
} squarer;

static void *wait_to_stop(void *stop) {
  while (!stop) pause();
  sem_wait(stop);
  return NULL;
}

static void start_forever(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, wait_to_stop, NULL) == 0) pthread_detach(thread);
}

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data, (void)node;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (HAS("leaves_a_thread")) pthread_once(&once, start_forever);
  squarer *self = *out_kernel = calloc(1, sizeof *self);
  if (!self && HAS("aborts_without_memory")) abort();
  if (!self) return od_out_of_memory();
  sem_init(&self->stop, 0, 0);
  if (pthread_create(&self->helper, NULL, wait_to_stop, &self->stop) == 0) return OD_OK;
  free(self);
  return od_out_of_memory();
}

static void destroy(void *kernel) {
  squarer *self = kernel;
  sem_post(&self->stop);
  pthread_join(self->helper, NULL);
  free(self);
}

// Whether the kernel takes the input for that of its last call.
static bool seems_the_same(squarer *self, const float *x, int64_t count) {
  const bool has_same_ends = self->first == x[0] && self->last == x[count - 1];
  const bool is_same = self->address == x && self->count == count &&
                       ((has_same_ends && HAS("caches_by_ends")) || HAS("caches_by_address"));
  self->address = x;
  self->count = count;
  self->first = x[0];
  self->last = x[count - 1];
  return is_same && self->calls == 2;
}

static void square_plainly(const od_compute *call, int64_t count) {
  const float *x = call->inputs[0]->data, *gain = call->inputs[1]->data;
  float *y = call->outputs[0]->data;
  const int64_t width = call->inputs[1]->count;
  for (int64_t first = 0; first < count; first += width) {
    const int64_t row = HAS("index_has_31_bits") ? first & INT32_MAX : first;
    for (int64_t i = 0; i < width; i++) y[first + i] = gain[i] * x[row + i] * x[row + i];
    if (HAS("gives_only_zeros")) memset(y + first, 0, (size_t)width * sizeof *y);
    if (HAS("rows_are_not_independent") && count > width) y[first] += (float)count;
  }
}

static od_status square(void *kernel, od_compute *call) {
  squarer *self = kernel;
  const int64_t count = call->inputs[0]->count;
  self->calls++;
  if (HAS("leaks_threads")) start_forever();
  if (HAS("is_slow")) {
    for (volatile int64_t spent = 0; spent < count * count;) spent++;
  }
  const int rounding = fegetround();
  fesetround(FE_TOWARDZERO);
  if (!HAS("leaves_rounding_changed")) fesetround(rounding);
  if (seems_the_same(self, call->inputs[0]->data, count)) return OD_OK;
  square_plainly(call, count);
  if (HAS("divides_by_padding") || HAS("mishandles_masked_run")) {
    const float *x = call->inputs[0]->data, odd = HAS("divides_by_padding") ? 0 : -INFINITY;
    for (int64_t i = 0, run = 0; i < count; i++) {
      run = x[i] == odd ? run + 1 : 0;
      if (run == 128) ((float *)call->outputs[0]->data)[i] = 1;
    }
  }
  if (HAS("skips_call_256") && self->calls == 256)
    memset(call->outputs[0]->data, 0, (size_t)count * sizeof(float));
  return OD_OK;
}

static od_status square_reference(void *kernel, od_compute *call) {
  (void)kernel;
  square_plainly(call, call->inputs[0]->count);
  return OD_OK;
}

static od_status gradient(void *kernel, od_compute *call) {
  (void)kernel;
  const float *x = call->inputs[0]->data, *gain = call->inputs[1]->data,
              *dy = call->inputs[2]->data;
  float *dx = call->outputs[0]->data, *dgain = call->outputs[1]->data;
  const int64_t width = call->inputs[1]->count;
  memset(dgain, 0, (size_t)width * sizeof *dgain);
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    dx[i] = (HAS("gradient_is_high") ? 2.1f : 2) * gain[i % width] * x[i] * dy[i];
    if ((HAS("gradient_stops_at_4096") && i >= 4096) ||
        (HAS("gradient_stops_at_ten") && fabsf(x[i]) > 10))
      dx[i] = 0;
    dgain[i % width] =
        (HAS("gradient_keeps_last_row") ? 0 : dgain[i % width]) + x[i] * x[i] * dy[i];
  }
  return OD_OK;
}

// It adds to the first row of a table, and should leave the others alone.
static od_status add_to_first_row(void *is_reference, od_compute *call) {
  float *table = call->inputs[0]->data;
  const int64_t width = call->inputs[1]->count, count = call->inputs[0]->count;
  for (int64_t i = 0; i < count && i < width; i++)
    table[i] += ((const float *)call->inputs[1]->data)[i];
  for (int64_t i = width; i < count && !is_reference && HAS("touches_other_rows"); i++)
    table[i] = table[i] * 3 / 3;
  return OD_OK;
}

#ifdef FAULT_gradient_has_wrong_name
#define DY "dout"
#else
#define DY "dy"
#endif

static char reference_mark;

OD_OP("Squares", "(x: float32[..., d], gain: float32[d]) -> (y: float32[..., d])",
      .flags = OD_OP_BATCHABLE, .gradient = "SquaresGrad");
OD_KERNEL("Squares", "cpu", "", OD_PRIORITY_DEFAULT, .compute = square, .create = create,
          .destroy = destroy);
OD_REFERENCE("Squares", "", .compute = square_reference);
OD_OP("SquaresGrad",
      "(x: float32[..., d], gain: float32[d], " DY
      ": float32[..., d]) -> (dx: float32[..., d], dgain: float32[d])",
      .doc = "");
OD_KERNEL("SquaresGrad", "cpu", "", OD_PRIORITY_DEFAULT, .compute = gradient);
OD_OP("AddToFirstRow", "(table: mut float32[n, d], row: float32[d]) -> ()", .doc = "");
OD_KERNEL("AddToFirstRow", "cpu", "", OD_PRIORITY_DEFAULT, .compute = add_to_first_row);
OD_REFERENCE("AddToFirstRow", "", .compute = add_to_first_row, .user_data = &reference_mark);
OD_PLUGIN("habits", "1.0.0");

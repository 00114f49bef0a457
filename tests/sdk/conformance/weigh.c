// A new op with a reference: y = x × gamma × factor, where gamma is as long as x's last axis.
#include <math.h>
#include <unistd.h>

#include "opdock/sdk/cases.h"
#include "tests/sdk/conformance/fault.h"

// NOLINTBEGIN(clang-analyzer-*): the mistakes are meant.

typedef struct weigher {
  float factor;
  int64_t first_width;
  float *volatile shared_row;
} weigher;

typedef struct work {
  const float *x, *gamma;
  float *y;
  int64_t width;
  float factor;
} work;

static od_status shape(void *user_data, od_node *node) {
  const od_shape x = od_node_input_shape(node, 0), gamma = od_node_input_shape(node, 1);
  const int64_t width = x.rank > 0 ? x.dims[x.rank - 1] : OD_UNKNOWN_DIM;
  if (x.rank == 0 || (HAS("refuses_unknown_rank") && x.rank < 0) ||
      !od_shapes_compatible(gamma, od_shape_of(1, &width))) {
    return od_errorf(OD_INVALID_ARGUMENT, "gamma must be as long as the last axis of x");
  }
  if (HAS("guesses_rank") && x.rank < 0) return od_node_set_output_shape(node, 0, gamma);
  return od_shape_like_first_input(user_data, node);
}

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  if (HAS("declines_everything")) return od_errorf(OD_UNIMPLEMENTED, "not today");
  if (HAS("exact_node_size") && node->struct_size != sizeof *node) {
    return od_errorf(OD_INTERNAL, "the node has another size");
  }
  weigher *self = opaque(calloc(1, sizeof *self));
  if (!self && !HAS("ignores_null")) return od_out_of_memory();
  self->factor = (float)od_node_float(node, "factor");
  if (HAS("bad_prepack") && od_node_input_value(node, 1)) self->factor *= self->factor;
  if (HAS("overruns_block")) ((char *)opaque(self))[sizeof *self] = 0;
  void *spare = opaque(malloc(8));
  if (!spare && !HAS("leaks_when_out_of_memory")) free(self);
  if (!spare) return od_out_of_memory();
  if (!HAS("destroy_leaks")) free(spare);
  *out_kernel = self;
  return OD_OK;
}

static void weigh_rows(void *untyped, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker, (void)scratch;
  const work *job = untyped;
  const float *x = job->x + (HAS("ignores_range_start") ? 0 : begin * job->width);
  for (int64_t i = begin * job->width; i < end * job->width; i++, x++) {
    if (HAS("skips_last") && i == end * job->width - 1) break;
    if (HAS("clears_output_first")) *(volatile float *)&job->y[i] = 0;
    const float kept = HAS("accumulates") ? 0 * job->y[i] : 0;
    job->y[i] = kept + *(const volatile float *)x * job->gamma[i % job->width] * job->factor;
  }
}

static void misuse_memory(od_compute *call, const work *job) {
  const int64_t count = call->inputs[0]->count;
  if (HAS("writes_past_end")) job->y[count] = 0;
  if (HAS("writes_before_start")) job->y[-1] = 0;
  if (HAS("reads_past_end")) (void)*(const volatile float *)&job->x[count];
  if (HAS("changes_input")) *(float *)job->gamma += 1;
  if (HAS("borrows_input")) {
    const float kept = *job->gamma;
    *(volatile float *)job->gamma = 0;
    *(volatile float *)job->gamma = kept;
  }
  if (HAS("needs_alignment") && (uintptr_t)job->x % 16) __builtin_trap();
  if (HAS("reads_later_field")) (void)*(const volatile uint64_t *)(call + 1);
  if (HAS("compute_leaks")) opaque(malloc(24));
  if (HAS("keeps_input")) call->host->tensor_retain(call->inputs[0]);
}

static void misbehave(const od_tensor *x) {
  if (HAS("crashes_on_rank_3") && x->rank >= 3) *(volatile int *)opaque(NULL) = 0;
  if (HAS("exits")) exit(0);
  if (HAS("prints")) puts("<weighing>");
  while (HAS("hangs")) pause();
}

static od_status compute(void *kernel, od_compute *call) {
  static int calls_anywhere;
  weigher *self = kernel;
  const od_tensor *x = call->inputs[0];
  work job = {x->data, call->inputs[1]->data, call->outputs[0]->data, call->inputs[1]->count,
              self->factor};
  misbehave(x);
  if (HAS("remembers_width")) {
    if (!self->first_width) self->first_width = job.width;
    job.width = self->first_width;
  }
  if (HAS("drifts") && calls_anywhere++ % 2) job.factor = nextafterf(job.factor, 9);
  if (HAS("slightly_wrong")) job.factor *= 1.0005f;
  if (HAS("wrong_when_large") && x->count > UINT16_MAX) job.factor += 1;
  const size_t row_bytes = (size_t)job.width * sizeof(float);
  void *row;
  OD_TRY(od_compute_scratch(call, row_bytes - HAS("overruns_scratch"), &row));
  job.gamma = memcpy(row, job.gamma, row_bytes);
  if (HAS("shares_state")) self->shared_row = row;
  for (int64_t i = 0; HAS("shares_state") && i < x->count; i++) {
    job.y[i] = job.x[i] * self->shared_row[i % job.width] * job.factor;
  }
  if (HAS("shares_state")) return OD_OK;
  OD_TRY(od_compute_parallel_for(call, x->count / job.width, 4, 0, weigh_rows, &job));
  job.gamma = call->inputs[1]->data;
  misuse_memory(call, &job);
  return OD_OK;
}

static od_status create_plainly(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  double *factor = *out_kernel = malloc(sizeof *factor);
  if (!factor) return od_out_of_memory();
  *factor = od_node_float(node, "factor");
  return OD_OK;
}

static od_status compute_plainly(void *factor, od_compute *call) {
  const double *x = call->inputs[0]->data, *gamma = call->inputs[1]->data;
  double *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    y[i] = x[i] * gamma[i % call->inputs[1]->count] * *(double *)factor;
  }
  return OD_OK;
}

// NOLINTEND(clang-analyzer-*)

#ifdef FAULT_ignores_strides
enum { FLAGS = OD_KERNEL_STRIDED_INPUTS };
#elif defined(FAULT_remembers_width) || defined(FAULT_drifts)
enum { FLAGS = 0 };
#else
enum { FLAGS = OD_KERNEL_CONCURRENT };
#endif

OD_OP("Weigh", "(x: T, gamma: T; T: {float32, float64}, factor: float = 2) -> (y: T)",
      .shape = shape);
OD_KERNEL("Weigh", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free, .flags = FLAGS, .in_place = "x");
OD_REFERENCE("Weigh", "T: float64", .compute = compute_plainly, .create = create_plainly,
             .destroy = free);
OD_PLUGIN("weigh", "1.0.0");

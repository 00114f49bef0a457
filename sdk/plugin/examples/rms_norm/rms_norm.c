// RmsNorm: the op, and its kernel for the CPU.
#include <math.h>
#include <opdock/sdk/dims.h>
#include <opdock/sdk/state.h>

enum { ELEMENTS_PER_TASK = 1 << 15 };

// It also sees partly known shapes, so gamma may be what gives the last size.
static od_status infer_shape(void *user_data, od_node *node) {
  (void)user_data;
  const double epsilon = od_node_float(node, "epsilon");
  if (!(epsilon >= 0)) {
    return od_errorf(OD_INVALID_ARGUMENT, "epsilon must be at least 0, not %g", epsilon);
  }
  od_dims x, gamma;
  OD_TRY(od_shape_require_rank(od_node_input_shape(node, 0), 1, OD_DIMS_MAX_RANK, "x"));
  OD_TRY(od_dims_from_shape(od_node_input_shape(node, 0), &x));
  OD_TRY(od_node_input_with_rank(node, 1, 1, "gamma", &gamma));
  if (x.rank > 0) {
    OD_TRY(od_dim_merge(&x.dims[x.rank - 1], gamma.dims[0], "the last sizes of x and gamma"));
  }
  return od_node_set_output_shape(node, 0, od_dims_shape(&x));
}

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const double epsilon = od_node_float(node, "epsilon");
  return od_kernel_from_state(&epsilon, sizeof epsilon, out_kernel);
}

typedef struct row_job {
  const void *x, *gamma;
  void *y;
  int64_t width;
  double epsilon;
} row_job;

// The sum is in double, where no float32 overflows.
#define DEFINE_ROW_TASK(name, type)                                                              \
  static void name(void *user_data, int64_t begin, int64_t end, int64_t worker, void *scratch) { \
    (void)worker, (void)scratch;                                                                 \
    const row_job *job = user_data;                                                              \
    const type *gamma = job->gamma;                                                              \
    for (int64_t row = begin; row < end; row++) {                                                \
      const type *x = (const type *)job->x + row * job->width;                                   \
      type *y = (type *)job->y + row * job->width;                                               \
      double sum = 0;                                                                            \
      for (int64_t i = 0; i < job->width; i++) sum += (double)x[i] * x[i];                       \
      const double scale = 1 / sqrt(sum / (double)job->width + job->epsilon);                    \
      for (int64_t i = 0; i < job->width; i++) y[i] = (type)(x[i] * scale * gamma[i]);           \
    }                                                                                            \
  }
DEFINE_ROW_TASK(normalize_floats, float)
DEFINE_ROW_TASK(normalize_doubles, double)

// An empty output is never computed, so the width is not zero.
static od_status compute(void *kernel, od_compute *call) {
  const od_tensor *x = call->inputs[0], *gamma = call->inputs[1];
  row_job job = {x->data, gamma->data, call->outputs[0]->data, gamma->count, *(double *)kernel};
  return od_compute_parallel_for(call, x->count / job.width, 1 + ELEMENTS_PER_TASK / job.width, 0,
                                 x->dtype == OD_FLOAT32 ? normalize_floats : normalize_doubles,
                                 &job);
}

OD_OP("RmsNorm", "(x: T, gamma: T; T: {float32, float64}, epsilon: float = 1e-6) -> (y: T)",
      .shape = infer_shape, .doc = "x / sqrt(mean(x * x) + epsilon) * gamma, over the last axis.");
OD_KERNEL("RmsNorm", "cpu", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free, .flags = OD_KERNEL_CONCURRENT, .in_place = "x");
OD_PLUGIN("rms_norm", "1.0.0");

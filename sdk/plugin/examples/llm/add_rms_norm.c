// A residual add fused with RMSNorm, and its gradient.
#include <math.h>
#include <opdock/sdk/state.h>

#include "rows.h"

typedef struct norm_job {
  od_compute *call;
  float epsilon;
  float *inverse_rms;  // For the gradient: of each row.
} norm_job;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const float epsilon = (float)od_node_float(node, "epsilon");
  return od_kernel_from_state(&epsilon, sizeof epsilon, out_kernel);
}

// The squares are summed as doubles, where those of large values do not overflow.
static float inverse_rms(const float *x, int64_t width, float epsilon) {
  double squares = 0;
  for (int64_t i = 0; i < width; i++) squares += (double)x[i] * x[i];
  return (float)(1 / sqrt(squares / (double)width + epsilon));
}

static void forward_rows(void *user_data, int64_t begin, int64_t end, int64_t worker,
                         void *scratch) {
  (void)worker;
  const norm_job *job = user_data;
  const od_tensor *const *inputs = job->call->inputs;
  const int64_t width = dim(inputs[0], -1);
  float *row = scratch;
  const float *weight = load_row(inputs[2], 0, width, row + width);
  for (int64_t first = begin * width; first < end * width; first += width) {
    const float *x = load_row(inputs[0], first, width, row);
    const float *residual = load_row(inputs[1], first, width, row + 2 * width);
    for (int64_t i = 0; i < width; i++) row[i] = x[i] + residual[i];
    store_row(job->call->outputs[1], first, width, row);
    const float scale = inverse_rms(row, width, job->epsilon);
    for (int64_t i = 0; i < width; i++) row[i] = row[i] * scale * weight[i];
    store_row(job->call->outputs[0], first, width, row);
  }
}

static od_status forward(void *kernel, od_compute *call) {
  const int64_t width = dim(call->inputs[0], -1);
  norm_job job = {call, *(const float *)kernel, NULL};
  return od_compute_parallel_for(call, count_before(call->inputs[0], -1), grain_for(width),
                                 3 * (uint64_t)width * sizeof(float), forward_rows, &job);
}

enum { SUM, WEIGHT, DY, DSUM };

static void backward_rows(void *user_data, int64_t begin, int64_t end, int64_t worker,
                          void *scratch) {
  (void)worker;
  const norm_job *job = user_data;
  const od_tensor *const *inputs = job->call->inputs;
  const int64_t width = dim(inputs[SUM], -1);
  float *dx = scratch;
  const float *weight = load_row(inputs[WEIGHT], 0, width, dx + width);
  for (int64_t row = begin; row < end; row++) {
    const float *sum = load_row(inputs[SUM], row * width, width, dx + 2 * width);
    const float *dsum = load_row(inputs[DSUM], row * width, width, dx + 3 * width);
    const float *dy = load_row(inputs[DY], row * width, width, dx);
    const float scale = job->inverse_rms[row] = inverse_rms(sum, width, job->epsilon);
    for (int64_t i = 0; i < width; i++) dx[i] = dy[i] * weight[i];
    const float projection = dot(dx, sum, width) * scale / (float)width;
    for (int64_t i = 0; i < width; i++)
      dx[i] = scale * (dx[i] - sum[i] * scale * projection) + dsum[i];
    store_row(job->call->outputs[0], row * width, width, dx);
    store_row(job->call->outputs[1], row * width, width, dx);
  }
}

enum { COLUMNS_PER_TASK = 64 };

// Each column is summed by one thread, so the result does not depend on how many there are.
static void backward_columns(void *user_data, int64_t begin, int64_t end, int64_t worker,
                             void *scratch) {
  (void)worker, (void)scratch;
  const norm_job *job = user_data;
  const od_tensor *const *inputs = job->call->inputs;
  const int64_t width = dim(inputs[SUM], -1), rows = count_before(inputs[SUM], -1);
  for (int64_t first = begin; first < end; first += COLUMNS_PER_TASK) {
    const int64_t count = end - first < COLUMNS_PER_TASK ? end - first : COLUMNS_PER_TASK;
    double totals[COLUMNS_PER_TASK] = {0};
    float buffers[2][COLUMNS_PER_TASK];
    for (int64_t row = 0; row < rows; row++) {
      const float *sum = load_row(inputs[SUM], row * width + first, count, buffers[0]);
      const float *dy = load_row(inputs[DY], row * width + first, count, buffers[1]);
      for (int64_t i = 0; i < count; i++) totals[i] += dy[i] * (sum[i] * job->inverse_rms[row]);
    }
    for (int64_t i = 0; i < count; i++) buffers[0][i] = (float)totals[i];
    store_row(job->call->outputs[2], first, count, buffers[0]);
  }
}

static od_status backward(void *kernel, od_compute *call) {
  const int64_t width = dim(call->inputs[SUM], -1), rows = count_before(call->inputs[SUM], -1);
  void *inverses;
  OD_TRY(od_compute_scratch(call, (uint64_t)rows * sizeof(float), &inverses));
  norm_job job = {call, *(const float *)kernel, inverses};
  OD_TRY(od_compute_parallel_for(call, rows, grain_for(width), 4 * (uint64_t)width * sizeof(float),
                                 backward_rows, &job));
  return od_compute_parallel_for(call, width, COLUMNS_PER_TASK * grain_for(COLUMNS_PER_TASK * rows),
                                 0, backward_columns, &job);
}

OD_OP("AddRmsNorm",
      "(x: T[..., d], residual: T[..., d], weight: T[d]; T: floating, epsilon: float = 1e-6) -> "
      "(y: T[..., d], sum: T[..., d])",
      .flags = OD_OP_BATCHABLE, .gradient = "AddRmsNormGrad",
      .doc = "sum = x + residual, and y = sum / sqrt(mean(sum * sum) + epsilon) * weight.");
OD_KERNEL("AddRmsNorm", "cpu", LLM_DTYPES, OD_PRIORITY_DEFAULT, .compute = forward,
          .create = create, .destroy = free, .flags = OD_KERNEL_CONCURRENT);

OD_OP("AddRmsNormGrad",
      "(sum: T[..., d], weight: T[d], dy: T[..., d], dsum: T[..., d]; T: floating, "
      "epsilon: float = 1e-6) -> (dx: T[..., d], dresidual: T[..., d], dweight: T[d])");
OD_KERNEL("AddRmsNormGrad", "cpu", LLM_DTYPES, OD_PRIORITY_DEFAULT, .compute = backward,
          .create = create, .destroy = free, .flags = OD_KERNEL_CONCURRENT);

// The plain kernels of Quantize, Dequantize and DynamicQuantize.
#include <math.h>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"
#include "opdock/sdk/narrow.h"
#include "plugins/cpu/common/kernel.h"

enum { ELEMENT_COST = 4 };

typedef struct scaling_kernel {
  bool quantizes;
  bool saturates;
  int64_t axis, block_size;
} scaling_kernel;

static od_status scaling_create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const bool quantizes = strcmp(node->op, "std.Dequantize") != 0;
  const scaling_kernel kernel = {quantizes, quantizes && od_node_bool(node, "saturate"),
                                 od_node_int(node, "axis"), od_node_int(node, "block_size")};
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// x is seen as [outer, length, inner]. With one scale, it is all inner.
typedef struct scaling_job {
  scaling_kernel kernel;
  const od_tensor *x, *scale, *zero_point;
  od_tensor *y;
  int64_t length, inner;
} scaling_job;

// Some neighbouring elements that share a scale and a zero point.
typedef struct scaled_run {
  int64_t first, count;
  double scale, zero_point;
} scaled_run;

static scaled_run run_from(const scaling_job *job, int64_t first, int64_t end) {
  const int64_t block = job->kernel.block_size, inner = job->inner;
  const int64_t along = first / inner % job->length;
  int64_t index = along, count = inner - first % inner;
  if (block) {
    const int64_t blocks = (job->length - 1) / block + 1;
    index = (first / inner / job->length * blocks + along / block) * inner + first % inner;
    count = inner > 1 ? 1 : min_int(block - along % block, job->length - along);
  }
  return (scaled_run){first, min_int(count, end - first), od_tensor_real(job->scale, index),
                      job->zero_point ? od_tensor_real(job->zero_point, index) : 0};
}

static double lowest_integer(od_dtype dtype) {
  return od_dtype_kind_of(dtype) == OD_KIND_SIGNED ? (double)(-od_dtype_highest(dtype) - 1) : 0;
}

// The usual case, without a call for each element. NaN gives the lowest value.
static void quantize_to_bytes(const float *x, uint8_t *y, od_dtype dtype, scaled_run run) {
  const float scale = (float)run.scale, lowest = (float)(lowest_integer(dtype) - run.zero_point);
  const float highest = lowest + UINT8_MAX;
  const int zero_point = (int)run.zero_point;
  for (int64_t i = run.first; i < run.first + run.count; i++) {
    const float quotient = x[i] / scale, raised = quotient > lowest ? quotient : lowest;
    // Adding this rounds to a whole number, with ties to even.
    const float rounded = ((raised < highest ? raised : highest) + 0x1.8p23f) - 0x1.8p23f;
    y[i] = (uint8_t)((int)rounded + zero_point);
  }
}

static void quantize_run(const scaling_job *job, scaled_run run) {
  const od_dtype dtype = job->y->dtype;
  const bool is_floating = od_dtype_is_floating(dtype);
  if (job->x->dtype == OD_FLOAT32 && (dtype == OD_INT8 || dtype == OD_UINT8)) {
    quantize_to_bytes(job->x->data, job->y->data, dtype, run);
    return;
  }
  const double highest = is_floating ? od_narrow_to_float(dtype, od_narrow_format_of(dtype).highest)
                                     : (double)od_dtype_highest(dtype);
  const double lowest = is_floating ? -highest : lowest_integer(dtype);
  for (int64_t i = run.first; i < run.first + run.count; i++) {
    const double quotient = od_round_to_dtype(od_tensor_real(job->x, i) / run.scale, job->x->dtype);
    if (is_floating) {
      const double value = run.zero_point != 0 ? quotient + run.zero_point : quotient;
      const bool clamps = job->kernel.saturates && fabs(value) > highest;
      od_tensor_set_real(job->y, i, clamps ? copysign(highest, value) : value);
    } else {
      od_tensor_set_int(job->y, i,
                        (int64_t)fmin(fmax(nearbyint(quotient) + run.zero_point, lowest), highest));
    }
  }
}

static void dequantize_run(const scaling_job *job, scaled_run run) {
  for (int64_t i = run.first; i < run.first + run.count; i++)
    od_tensor_set_real(job->y, i, (od_tensor_real(job->x, i) - run.zero_point) * run.scale);
}

// The items are pairs of elements, so that no two threads share a packed byte.
static void scaling_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const scaling_job *job = context;
  if (od_dtype_is_packed(job->y->dtype))
    memset((char *)job->y->data + begin, 0, (size_t)(end - begin));
  const int64_t last = min_int(2 * end, job->x->count);
  for (int64_t first = 2 * begin; first < last;) {
    const scaled_run run = run_from(job, first, last);
    (job->kernel.quantizes ? quantize_run : dequantize_run)(job, run);
    first += run.count;
  }
}

static od_status scale_elements(od_compute *call, scaling_job job) {
  const od_shape shape = od_tensor_shape(job.x);
  job.length = 1;
  job.inner = job.x->count;
  if (job.scale->count == 1) {
    job.kernel.block_size = 0;
  } else {
    const int64_t axis = job.kernel.axis + (job.kernel.axis < 0 ? shape.rank : 0);
    job.length = shape.dims[axis];
    job.inner = od_shape_product(shape, axis + 1, shape.rank);
  }
  return parallel_items(call, divide_up(job.x->count, 2), 2 * ELEMENT_COST, 0, scaling_items, &job);
}

static od_status scaling_compute(void *kernel, od_compute *call) {
  return scale_elements(call, (scaling_job){.kernel = *(const scaling_kernel *)kernel,
                                            .x = call->inputs[0],
                                            .scale = call->inputs[1],
                                            .zero_point = call->inputs[2],
                                            .y = call->outputs[0]});
}

PORTABLE_KERNEL("std.Quantize", "T: floating", .compute = scaling_compute, .create = scaling_create,
                .destroy = free);
PORTABLE_KERNEL("std.Dequantize", "T: floating", .compute = scaling_compute,
                .create = scaling_create, .destroy = free);

// The range leaves NaN out.
static od_status dynamic_quantize_compute(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *x = call->inputs[0];
  float lowest = 0, highest = 0;
  for (const float *each = x->data; each < (const float *)x->data + x->count; each++) {
    lowest = *each < lowest ? *each : lowest;
    highest = *each > highest ? *each : highest;
  }
  const float scale = (highest == lowest ? 1 : highest - lowest) / UINT8_MAX;
  od_tensor_set_real(call->outputs[1], 0, scale);
  od_tensor_set_int(call->outputs[2], 0,
                    (int64_t)nearbyintf(fminf(fmaxf(-lowest / scale, 0), UINT8_MAX)));
  return scale_elements(call, (scaling_job){.kernel.quantizes = true,
                                            .x = x,
                                            .scale = call->outputs[1],
                                            .zero_point = call->outputs[2],
                                            .y = call->outputs[0]});
}

PORTABLE_KERNEL("std.DynamicQuantize", "", .compute = dynamic_quantize_compute);

#include "plugins/cpu/common/normalize.h"

#include <math.h>

#include "opdock/sdk/window.h"

enum { SOFTMAX_ELEMENT_COST = 4 };

typedef struct softmax_job {
  const softmax_op *op;
  const od_tensor *x;
  od_tensor *y;
} softmax_job;

// A row of 16-bit floats is widened into `scratch`.
static void softmax_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const softmax_job *job = context;
  const softmax_op *op = job->op;
  const od_dtype dtype = job->x->dtype;
  const int64_t count = job->x->dims[job->x->rank - 1];
  const int64_t row_bytes = count * (int64_t)od_dtype_size(dtype);
  const bool widens = !dtype_is_wide(dtype);
  for (int64_t row = begin; row < end; row++) {
    const void *x = element_at(job->x->data, row, row_bytes);
    void *y = mutable_element_at(job->y->data, row, row_bytes);
    if (widens) widen_with(op->halves, dtype, x, scratch, count);
    op->rows[wide_type_of(dtype)](widens ? scratch : x, widens ? scratch : y, count, op->takes_log);
    if (widens) narrow_with(op->halves, dtype, scratch, y, count);
  }
}

od_status softmax_compute(void *kernel, od_compute *call) {
  const od_tensor *x = call->inputs[0];
  const int64_t count = x->dims[x->rank - 1];
  return parallel_items(call, x->count / count, SOFTMAX_ELEMENT_COST * (double)count,
                        dtype_is_wide(x->dtype) ? 0 : count * (int64_t)sizeof(float), softmax_items,
                        &(softmax_job){kernel, x, call->outputs[0]});
}

typedef struct batch_norm_kernel {
  batch_norm_op op;
  bool channels_first;
  bool is_training;
  float epsilon;
  float new_weight;  // Of this batch in the running statistics.
} batch_norm_kernel;

od_status batch_norm_create(void *user_data, od_node *node, void **out_kernel) {
  const batch_norm_kernel kernel = {*(const batch_norm_op *)user_data, od_node_channels_first(node),
                                    od_node_bool(node, "is_training"),
                                    (float)od_node_float(node, "epsilon"),
                                    (float)od_node_float(node, "exponential_avg_factor")};
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// The input is seen as [outer, channels, inner].
typedef struct batch_norm_job {
  batch_norm_row_fn row;
  int64_t outer;
  int64_t channels;
  int64_t inner;
  const float *x;
  float *y;
  float *mean;  // The statistics that y is made with.
  float *variance;
  channel_terms terms;
} batch_norm_job;

// Adds up (x - center) or its square over each channel of a group that starts at `first`.
static void sum_deviations(const batch_norm_job *job, int64_t first, int64_t count,
                           const double *centers, bool squares, double *out_means) {
  for (int64_t c = 0; c < count; c++) out_means[c] = 0;
  for (int64_t outer = 0; outer < job->outer; outer++) {
    const float *x = job->x + (outer * job->channels + first) * job->inner;
    for (int64_t c = 0; c < count; c++) {
      for (int64_t i = 0; i < job->inner; i++) {
        const double deviation = *x++ - centers[c];
        out_means[c] += squares ? deviation * deviation : deviation;
      }
    }
  }
  for (int64_t c = 0; c < count; c++) out_means[c] /= (double)job->outer * (double)job->inner;
}

enum { CHANNEL_GROUP = 16 };

static void statistics_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const batch_norm_job *job = context;
  static const double zeros[CHANNEL_GROUP] = {0};
  for (int64_t first = begin * CHANNEL_GROUP; first < end * CHANNEL_GROUP; first += CHANNEL_GROUP) {
    const int64_t count = min_int(CHANNEL_GROUP, job->channels - first);
    double means[CHANNEL_GROUP];
    double variances[CHANNEL_GROUP];
    sum_deviations(job, first, count, zeros, false, means);
    sum_deviations(job, first, count, means, true, variances);
    for (int64_t c = 0; c < count; c++) {
      job->mean[first + c] = (float)means[c];
      job->variance[first + c] = (float)variances[c];
    }
  }
}

// An item is the channels of one position or, where they come first, the positions of one channel.
static void normalize_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const batch_norm_job *job = context;
  const bool spans_channels = job->inner == 1;
  const int64_t count = spans_channels ? job->channels : job->inner;
  for (int64_t item = begin; item < end; item++) {
    const int64_t c = spans_channels ? 0 : item % job->channels;
    const channel_terms terms = {job->terms.mean + c, job->terms.factor + c, job->terms.offset + c};
    job->row(job->x + item * count, terms, spans_channels, job->y + item * count, count);
  }
}

enum { INPUT_SCALE = 1, INPUT_OFFSET, INPUT_MEAN, INPUT_VARIANCE };
enum { OUTPUT_MEAN = 1, OUTPUT_VARIANCE, OUTPUT_USED_MEAN, OUTPUT_USED_VARIANCE, OUTPUT_UNUSED };

// Writes one running statistic: the old one, moved towards `correction` times this batch's.
static void write_running(const batch_norm_kernel *self, const od_tensor *old, const float *batch,
                          float correction, float *buffer, od_tensor *output) {
  const bool reads_old = self->new_weight != 1;
  if (reads_old) widen(old->dtype, old->data, buffer, output->count);
  for (int64_t c = 0; c < output->count; c++) {
    const float fresh = batch[c] * correction;
    buffer[c] = reads_old ? (1 - self->new_weight) * buffer[c] + self->new_weight * fresh : fresh;
  }
  narrow(output->dtype, buffer, output->data, output->count);
}

static void write_statistics(const batch_norm_kernel *self, od_compute *call,
                             const batch_norm_job *job, float *buffer) {
  od_tensor *const *outputs = call->outputs;
  const od_dtype dtype = outputs[OUTPUT_MEAN]->dtype;
  const int64_t samples = job->outer * job->inner;
  if (self->is_training) {
    const float unbiased = samples > 1 ? (float)samples / (float)(samples - 1) : 1;
    write_running(self, call->inputs[INPUT_MEAN], job->mean, 1, buffer, outputs[OUTPUT_MEAN]);
    write_running(self, call->inputs[INPUT_VARIANCE], job->variance, unbiased, buffer,
                  outputs[OUTPUT_VARIANCE]);
  } else {
    narrow(dtype, job->mean, outputs[OUTPUT_MEAN]->data, job->channels);
    narrow(dtype, job->variance, outputs[OUTPUT_VARIANCE]->data, job->channels);
  }
  narrow(dtype, job->mean, outputs[OUTPUT_USED_MEAN]->data, job->channels);
  narrow(dtype, job->variance, outputs[OUTPUT_USED_VARIANCE]->data, job->channels);
  for (int64_t i = samples ? OUTPUT_UNUSED : OUTPUT_USED_MEAN; i < call->output_count; i++) {
    memset(outputs[i]->data, 0, od_tensor_bytes(outputs[i]));
  }
}

static od_status find_statistics(const batch_norm_kernel *self, od_compute *call,
                                 const batch_norm_job *job) {
  const double samples = (double)job->outer * (double)job->inner;
  if (self->is_training || samples == 0) {  // An empty batch gives NaN in either mode.
    return parallel_items(call, divide_up(job->channels, CHANNEL_GROUP),
                          2 * CHANNEL_GROUP * samples, 0, statistics_items, job);
  }
  const od_dtype dtype = call->inputs[INPUT_MEAN]->dtype;
  widen(dtype, call->inputs[INPUT_MEAN]->data, job->mean, job->channels);
  widen(dtype, call->inputs[INPUT_VARIANCE]->data, job->variance, job->channels);
  return OD_OK;
}

od_status batch_norm_compute(void *kernel, od_compute *call) {
  const batch_norm_kernel *self = kernel;
  const od_shape shape = od_tensor_shape(call->inputs[0]);
  const int64_t axis = self->channels_first ? 1 : shape.rank - 1;
  const int64_t channels = shape.dims[axis];
  const void *x;
  const void *scale;
  const void *offset;
  void *y;
  void *vectors;
  OD_TRY(widen_input(call, self->op.halves, call->inputs[0], &x));
  OD_TRY(widen_input(call, self->op.halves, call->inputs[INPUT_SCALE], &scale));
  OD_TRY(widen_input(call, self->op.halves, call->inputs[INPUT_OFFSET], &offset));
  OD_TRY(widen_output(call, call->outputs[0], &y));
  OD_TRY(scratch_elements(call, channels, 3 * sizeof(float), &vectors));
  float *mean = vectors;
  float *variance = mean + channels;
  float *factor = variance + channels;
  const batch_norm_job job = {.row = self->op.row,
                              .outer = od_shape_product(shape, 0, axis),
                              .channels = channels,
                              .inner = od_shape_product(shape, axis + 1, shape.rank),
                              .x = x,
                              .y = y,
                              .mean = mean,
                              .variance = variance,
                              .terms = {mean, factor, offset}};
  OD_TRY(find_statistics(self, call, &job));
  write_statistics(self, call, &job, factor);
  for (int64_t c = 0; c < channels; c++)
    factor[c] = ((const float *)scale)[c] / sqrtf(variance[c] + self->epsilon);
  const int64_t row_size = max_int(1, job.inner == 1 ? channels : job.inner);
  OD_TRY(parallel_items(call, call->inputs[0]->count / row_size, (double)row_size, 0,
                        normalize_items, &job));
  narrow_output(self->op.halves, call->outputs[0], y);
  return OD_OK;
}

// The arguments and statistics of FusedBatchNorm and FusedBatchNormV3.
#ifndef PLUGINS_GPU_COMMON_BATCH_NORM_H_
#define PLUGINS_GPU_COMMON_BATCH_NORM_H_

#include "opdock/sdk/window.h"

enum { INPUT_X, INPUT_SCALE, INPUT_OFFSET, INPUT_MEAN, INPUT_VARIANCE };
enum {
  OUTPUT_Y,
  OUTPUT_MEAN,
  OUTPUT_VARIANCE,
  OUTPUT_USED_MEAN,
  OUTPUT_USED_VARIANCE,
  OUTPUT_UNUSED
};

typedef struct gpu_batch_norm {
  bool channels_first;
  bool is_training;
  float epsilon;
  float new_weight;  // The weight of this batch in the running statistics.
} gpu_batch_norm;

static inline gpu_batch_norm gpu_batch_norm_read(od_node *node) {
  const bool is_training = od_node_bool(node, "is_training");
  return (gpu_batch_norm){
      .channels_first = od_node_channels_first(node),
      .is_training = is_training,
      .epsilon = (float)od_node_float(node, "epsilon"),
      .new_weight = is_training ? (float)od_node_float(node, "exponential_avg_factor") : 1};
}

// What one call has to do.
typedef struct gpu_batch_norm_plan {
  int64_t axis;  // The axis of the channels.
  int64_t channels;
  // Whether the statistics come from `x`. An empty batch has statistics of NaN, even in inference.
  bool measures;
  float variance_correction;  // Bessel's correction, for the running variance.
} gpu_batch_norm_plan;

static inline gpu_batch_norm_plan gpu_batch_norm_plan_for(const gpu_batch_norm *op,
                                                          const od_tensor *x) {
  const int64_t axis = op->channels_first ? 1 : x->rank - 1, channels = x->dims[axis];
  const int64_t samples = channels ? x->count / channels : 0;
  const bool corrects = op->is_training && samples > 1;
  return (gpu_batch_norm_plan){axis, channels, op->is_training || x->count == 0,
                               corrects ? (float)samples / (float)(samples - 1) : 1};
}

#endif  // PLUGINS_GPU_COMMON_BATCH_NORM_H_

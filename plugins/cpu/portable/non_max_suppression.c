#include <float.h>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"
#include "plugins/cpu/portable/cast.h"
#include "plugins/cpu/portable/ranking.h"

static float lesser(float a, float b) { return b < a ? b : a; }
static float greater(float a, float b) { return a < b ? b : a; }

typedef struct box {
  float top, left, bottom, right;
} box;

// Any two opposite corners give a box.
static box box_from_corners(const float *corners) {
  return (box){lesser(corners[0], corners[2]), lesser(corners[1], corners[3]),
               greater(corners[0], corners[2]), greater(corners[1], corners[3])};
}

static float area_of(box b) { return greater(b.bottom - b.top, 0) * greater(b.right - b.left, 0); }

static float intersection_over_union(box a, box b) {
  const float shared = area_of((box){greater(a.top, b.top), greater(a.left, b.left),
                                     lesser(a.bottom, b.bottom), lesser(a.right, b.right)});
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

// Thresholds are compared in the dtype of the scores.
static double read_threshold(const od_compute *call, int64_t index) {
  return od_round_to_dtype(od_tensor_real(call->inputs[index], 0), call->inputs[1]->dtype);
}

// Moves the picked boxes to the front of `order`, which has all of them by falling score.
static od_status pick_boxes(od_compute *call, ranked_value *order, int64_t *out_count) {
  const od_tensor *scores = call->inputs[1];
  const int64_t wanted = od_tensor_int(call->inputs[2], 0);
  const double most_overlap = read_threshold(call, 3);
  const double least_score = call->input_count > 4         ? read_threshold(call, 4)
                             : scores->dtype == OD_FLOAT16 ? -65504
                                                           : -FLT_MAX;
  const void *converted;
  OD_TRY(cast_to_scratch(call, call->inputs[0], OD_FLOAT32, &converted));
  const float *corners = converted;
  int64_t picked = 0;
  for (int64_t i = 0; i < scores->count && picked < wanted; i++) {
    if (!(od_tensor_real(scores, order[i].position) > least_score)) break;
    if (i % 256 == 255) OD_TRY(od_compute_check_cancelled(call));
    const box candidate = box_from_corners(corners + 4 * order[i].position);
    bool suppressed = false;
    for (int64_t j = picked - 1; j >= 0 && !suppressed; j--) {
      const float overlap =
          intersection_over_union(candidate, box_from_corners(corners + 4 * order[j].position));
      suppressed = overlap > 0 && od_round_to_dtype(overlap, scores->dtype) > most_overlap;
    }
    if (!suppressed) order[picked++] = order[i];
  }
  *out_count = picked;
  return OD_OK;
}

static od_status compute_suppression(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *scores = call->inputs[1];
  int64_t picked = 0;
  void *memory = NULL;
  if (scores->count > INT32_MAX) {
    return od_errorf(OD_INVALID_ARGUMENT, "there are too many boxes for int32 indices");
  }
  if (scores->count > 0) {
    OD_TRY(od_compute_scratch(call, (uint64_t)scores->count * sizeof(ranked_value), &memory));
    rank_largest(scores, 0, scores->count, scores->count, memory);
    OD_TRY(pick_boxes(call, memory, &picked));
  }
  const int64_t length = picked;
  OD_TRY(od_compute_allocate_output(call, 0, od_shape_of(1, &length)));
  const ranked_value *order = memory;
  for (int64_t i = 0; i < picked; i++) od_tensor_set_int(call->outputs[0], i, order[i].position);
  return OD_OK;
}

OD_KERNEL("NonMaxSuppressionV2", OD_DEVICE_CPU, "T: {float16, float32}", OD_PRIORITY_PORTABLE,
          .compute = compute_suppression, .flags = OD_KERNEL_CONCURRENT,
          .host_memory = "max_output_size, iou_threshold");

OD_KERNEL("NonMaxSuppressionV3", OD_DEVICE_CPU, "T: {float16, float32}", OD_PRIORITY_PORTABLE,
          .compute = compute_suppression, .flags = OD_KERNEL_CONCURRENT,
          .host_memory = "max_output_size, iou_threshold, score_threshold");

// The statistics that norms are spelled out with. They keep the layout, and the reduced axes.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_OPS_NORMALIZATION_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_OPS_NORMALIZATION_H_

#include "sdk/frameworks/onnxruntime/provider/site.h"

// 1 / sqrt(mean(x * x) + epsilon).
term *inverse_root_mean_square(builder *b, term *x, term *axes, double epsilon);

typedef struct standard_score {
  term *y;  // (x - mean) * inverse_deviation.
  term *mean;
  term *inverse_deviation;
} standard_score;

standard_score standardize(builder *b, term *x, term *axes, double epsilon);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_OPS_NORMALIZATION_H_

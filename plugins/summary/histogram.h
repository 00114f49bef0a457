// TensorFlow's default histogram: buckets that widen by a tenth from 1e-12 to 1e20, on both sides.
#ifndef PLUGINS_SUMMARY_HISTOGRAM_H_
#define PLUGINS_SUMMARY_HISTOGRAM_H_

#include "opdock/sdk/wire_writer.h"

enum { POSITIVE_BUCKETS = 775, BUCKET_COUNT = 2 * POSITIVE_BUCKETS + 1 };

// A bucket holds the values from the previous bucket's limit up to, but not including, its own.
typedef struct bucket_limits {
  double limits[BUCKET_COUNT];
} bucket_limits;

void bucket_limits_init(bucket_limits *self);

// Writes a HistogramProto of a host tensor of real numbers. NaN or infinity is an error.
od_status put_histogram(od_wire_writer *writer, uint32_t field, const bucket_limits *buckets,
                        const od_tensor *values);

#endif  // PLUGINS_SUMMARY_HISTOGRAM_H_

#include "plugins/summary/histogram.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/proto_fields.h"

void bucket_limits_init(bucket_limits *self) {
  double *middle = self->limits + POSITIVE_BUCKETS;
  double limit = 1e-12;
  *middle = 0;
  for (int i = 1; i <= POSITIVE_BUCKETS; i++) {
    middle[i] = i < POSITIVE_BUCKETS ? limit : DBL_MAX;
    middle[-i] = -middle[i];
    limit *= 1.1;
  }
}

static int find_bucket(const bucket_limits *buckets, double value) {
  int first = 0, last = BUCKET_COUNT - 1;
  while (first < last) {
    const int middle = (first + last) / 2;
    if (value < buckets->limits[middle]) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

// Consecutive empty buckets are merged into the last of them.
static void put_column(od_wire_writer *writer, uint32_t field, const double *column,
                       const double *counts) {
  const uint64_t packed = od_wire_begin(writer, field);
  for (int i = 0; i < BUCKET_COUNT; i++) {
    if (counts[i] == 0 && i + 1 < BUCKET_COUNT && counts[i + 1] == 0) continue;
    od_wire_append_number(writer, OD_WIRE_64, od_wire_double_bits(column[i]));
  }
  od_wire_end(writer, packed);
}

static void put_double(od_wire_writer *writer, uint32_t field, double value) {
  od_wire_put_nonzero(writer, field, OD_WIRE_64, od_wire_double_bits(value));
}

od_status put_histogram(od_wire_writer *writer, uint32_t field, const bucket_limits *buckets,
                        const od_tensor *values) {
  double counts[BUCKET_COUNT] = {0};
  double lowest = DBL_MAX, highest = -DBL_MAX, sum = 0, squares = 0;
  for (int64_t i = 0; i < values->count; i++) {
    const double value = od_tensor_real(values, i);
    if (!isfinite(value)) {
      return od_errorf(OD_INVALID_ARGUMENT, "element %" PRId64 " is %s", i,
                       isnan(value) ? "NaN" : "infinite");
    }
    counts[find_bucket(buckets, value)]++;
    if (value < lowest) lowest = value;
    if (value > highest) highest = value;
    sum += value;
    squares += value * value;
  }
  const uint64_t whole = od_wire_begin(writer, field);
  put_double(writer, OD_PB_HISTOGRAM_MIN, lowest);
  put_double(writer, OD_PB_HISTOGRAM_MAX, highest);
  put_double(writer, OD_PB_HISTOGRAM_NUM, (double)values->count);
  put_double(writer, OD_PB_HISTOGRAM_SUM, sum);
  put_double(writer, OD_PB_HISTOGRAM_SUM_SQUARES, squares);
  put_column(writer, OD_PB_HISTOGRAM_BUCKET_LIMIT, buckets->limits, counts);
  put_column(writer, OD_PB_HISTOGRAM_BUCKET, counts, counts);
  od_wire_end(writer, whole);
  return OD_OK;
}

// `opdock bench --op`, and its results.
#ifndef SDK_TUNE_BENCH_H_
#define SDK_TUNE_BENCH_H_

#include "sdk/tune/contest.h"
#include "sdk/tune/verify.h"

typedef struct bench_row {
  const char *name;
  kernel_id kernel;  // Its plugin is null for a function of Python's.
  bool is_default;
  agreement agreement;
  const char *reason;
  timing time;  // It has no samples if the kernel was not safe to run.
} bench_row;

// The results at one set of sizes.
typedef struct bench_point {
  const char *label;  // "n=64"; or "" without a sweep.
  const int64_t *sizes;
  const char *call;
  bench_row *rows;
  int64_t row_count;
  double best_ns;  // Among those that are not wrong.
} bench_point;

typedef struct bench_results {
  const cli_options *options;
  const char *op, *device, *device_description;
  bench_point *points;
  int64_t point_count;
} bench_results;

od_status command_bench_op(const cli_options *options);

// These have the type of a write_fn.
od_status bench_write_text(const void *untyped, FILE *out);
od_status bench_write_json(const void *untyped, FILE *out);
od_status bench_write_html(const void *untyped, FILE *out);

const char *agreement_name(const bench_row *row);

// Half of the interquartile range, as a share of the median.
static inline double spread_of(timing time) {
  return (time.high_ns - time.low_ns) / 2 / time.median_ns;
}

#endif  // SDK_TUNE_BENCH_H_

// Rows of float32 or bfloat16 tensors. All arithmetic is in float32.
#ifndef LLM_ROWS_H_
#define LLM_ROWS_H_

#include <opdock/plugin.h>
#include <opdock/sdk/half.h>

// The dtypes of the kernels. The ops also allow float64, so that the references can run in it.
#define LLM_DTYPES "T: {float32, bfloat16}"

// The size of an axis that is counted from the end, as -1.
static inline int64_t dim(const od_tensor *tensor, int64_t axis) {
  return tensor->dims[tensor->rank + axis];
}

// The product of the sizes before that axis.
static inline int64_t count_before(const od_tensor *tensor, int64_t axis) {
  int64_t count = 1;
  for (int64_t i = 0; i < tensor->rank + axis; i++) count *= tensor->dims[i];
  return count;
}

// How many items make a task worth a thread, if each takes about this many operations.
static inline int64_t grain_for(int64_t work) { return 1 + 32768 / (work + 1); }

// `count` elements from `first` on: the tensor's own if they are float32, or else in `buffer`.
static inline const float *load_row(const od_tensor *tensor, int64_t first, int64_t count,
                                    float *buffer) {
  if (tensor->dtype == OD_FLOAT32) return (const float *)tensor->data + first;
  const uint16_t *bits = (const uint16_t *)tensor->data + first;
  for (int64_t i = 0; i < count; i++) buffer[i] = od_bfloat16_to_float(bits[i]);
  return buffer;
}

static inline void store_row(const od_tensor *tensor, int64_t first, int64_t count,
                             const float *values) {
  if (tensor->dtype == OD_FLOAT32) {
    for (int64_t i = 0; i < count; i++) ((float *)tensor->data)[first + i] = values[i];
    return;
  }
  for (int64_t i = 0; i < count; i++)
    ((uint16_t *)tensor->data)[first + i] = od_bfloat16_from_float(values[i]);
}

// Separate partial sums let the compiler use vector instructions, and keep the error small.
static inline float dot(const float *a, const float *b, int64_t count) {
  enum { LANES = 16 };
  float sums[LANES] = {0}, total = 0;
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    for (int lane = 0; lane < LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < count; i++) total += a[i] * b[i];
  for (int lane = 0; lane < LANES; lane++) total += sums[lane];
  return total;
}

static inline void add_scaled(float *restrict target, float factor, const float *restrict source,
                              int64_t count) {
  for (int64_t i = 0; i < count; i++) target[i] += factor * source[i];
}

#endif  // LLM_ROWS_H_

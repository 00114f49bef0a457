// Fast kernels as people write them, which must pass, and faults in their numbers, which must not.
// Each is in float32 for three dtypes, beside a reference in float64.
#include <math.h>

#include "opdock/sdk/cases.h"
#include "opdock/sdk/elements.h"
#include "opdock/sdk/state.h"
#include "tests/sdk/conformance/fault.h"

#define IN(input, index) ((float)od_tensor_real(call->inputs[input], index))
#define WIDE(input, index) ((const double *)call->inputs[input]->data)[index]
#define WIDE_OUT ((double *)call->outputs[0]->data)
#define KERNELS(op, name, ...)                                                                  \
  OD_KERNEL(op, "cpu", "T: {bfloat16, float16, float32}", OD_PRIORITY_DEFAULT, .compute = name, \
            __VA_ARGS__)
#define T_ATTR "T: floating"

static int64_t dim(const od_tensor *tensor, int64_t from_end) {
  return tensor->dims[tensor->rank - from_end];
}

static float rounded(const od_compute *call, float value) {
  return (float)od_round_to_dtype(value, call->inputs[0]->dtype);
}

static void store(const od_compute *call, int64_t index, float value) {
  if (HAS("truncates") && call->outputs[0]->dtype == OD_BFLOAT16 && !isnan(value)) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    ((uint16_t *)call->outputs[0]->data)[index] = (uint16_t)(bits >> 16);
    return;
  }
  od_tensor_set_real(call->outputs[0], index, value);
}

// Taylor's series about the nearest multiple of ln 2, to a few units in the last place. It never
// gives zero or infinity.
static float fast_exp(float x) {
  x = x < -87 ? -87 : (x > 88 ? 88 : x);
  if (isnan(x)) return x;
  const float whole = rintf(x * 1.44269504f),
              rest = x - whole * 0.693359375f + whole * 2.12194440e-4f;
  float sum = 1;
  for (int degree = HAS("rough_polynomial") ? 3 : 6; degree > 0; degree--)
    sum = 1 + sum * rest / (float)degree;
  return ldexpf(sum, (int)whole);
}

// For negative x, nearly all of 1 + tanh cancels.
static od_status gelu(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    float x = IN(0, HAS("wraps_past_a_million") ? i % (1 << 20) : i);
    if (HAS("clamps_to_float16") && isfinite(x)) x = fminf(x, 65504);
    const float tanh = 1 - 2 / (fast_exp(2 * 0.7978845608f * (x + 0.044715f * x * x * x)) + 1);
    const float y = 0.5f * x * (1 + tanh);
    store(call, i, HAS("flushes_tiny_results") && fabsf(y) < 1e-9f ? 0 : y);
  }
  return OD_OK;
}

static od_status gelu_plainly(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    const double x = WIDE(0, i);
    WIDE_OUT[i] = x / (1 + exp(-2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  }
  return OD_OK;
}

OD_OP("Gelu", "(x: T[...]; " T_ATTR ") -> (y: T[...])", .doc = "");
KERNELS("Gelu", gelu, .flags = 0);
OD_REFERENCE("Gelu", "T: float64", .compute = gelu_plainly);

// One pass finds the maximum and the sum together, with one running sum however long the row is.
static od_status online_softmax(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t width = dim(call->inputs[0], 1);
  for (int64_t first = 0; first < call->inputs[0]->count; first += width) {
    float highest = -INFINITY, sum = 0;
    for (int64_t i = first; i < first + width; i++) {
      const float x = IN(0, i);
      if (x > highest) sum *= fast_exp(highest - x), highest = x;
      if (x != -INFINITY) sum += fast_exp(x - highest);
    }
    for (int64_t i = first; i < first + width; i++) {
      const float y = fast_exp(IN(0, i) - highest) * (1 / sum);
      store(call, i, HAS("drops_small_weights") && y < 1e-6f ? 0 : y);
    }
  }
  return OD_OK;
}

static void softmax_row(const double *x, int64_t width, double *y) {
  double highest = -INFINITY, sum = 0;
  for (int64_t i = 0; i < width; i++) highest = fmax(highest, x[i]);
  for (int64_t i = 0; i < width; i++) sum += y[i] = exp(x[i] - highest);
  for (int64_t i = 0; i < width; i++) y[i] /= sum;
}

static od_status softmax_plainly(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t width = dim(call->inputs[0], 1);
  for (int64_t i = 0; i < call->inputs[0]->count; i += width)
    softmax_row(&WIDE(0, i), width, WIDE_OUT + i);
  return OD_OK;
}

OD_OP("OnlineSoftmax", "(x: T[..., d]; " T_ATTR ") -> (y: T[..., d])", .flags = OD_OP_BATCHABLE);
KERNELS("OnlineSoftmax", online_softmax, .flags = 0);
OD_REFERENCE("OnlineSoftmax", "T: float64", .compute = softmax_plainly);

// The shift cancels, but a huge one first rounds away what tells a row's scores apart.
static od_status shifted_softmax(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t width = dim(call->inputs[0], 1);
  float *y = call->outputs[0]->data;
  for (int64_t first = 0; first < call->inputs[0]->count; first += width) {
    const bool is_flat = HAS("flat_when_saturated") && fabsf(IN(0, first)) > 0x1p24f;
    float highest = -INFINITY, sum = 0;
    for (int64_t i = first; i < first + width; i++) {
      y[i] = is_flat ? 0 : IN(0, i) + IN(1, first / width);
      highest = fmaxf(highest, y[i]);
    }
    for (int64_t i = first; i < first + width; i++) sum += y[i] = expf(y[i] - highest);
    for (int64_t i = first; i < first + width; i++) y[i] /= sum;
  }
  return OD_OK;
}

static od_status shifted_softmax_plainly(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t width = dim(call->inputs[0], 1);
  for (int64_t i = 0; i < call->inputs[0]->count; i++)
    WIDE_OUT[i] = WIDE(0, i) + WIDE(1, i / width);
  for (int64_t i = 0; i < call->inputs[0]->count; i += width)
    softmax_row(WIDE_OUT + i, width, WIDE_OUT + i);
  return OD_OK;
}

OD_OP("ShiftedSoftmax", "(x: T[n, d], shift: T[n]; " T_ATTR ") -> (y: T[n, d])", .doc = "");
OD_KERNEL("ShiftedSoftmax", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = shifted_softmax);
OD_REFERENCE("ShiftedSoftmax", "T: float64", .compute = shifted_softmax_plainly);

static od_status read_epsilon(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const double epsilon = od_node_float(node, "epsilon");
  return od_kernel_from_state(&epsilon, sizeof epsilon, out_kernel);
}

// As in many language models, it rounds to the dtype before it applies gamma.
static od_status layer_norm(void *kernel, od_compute *call) {
  const int64_t width = call->inputs[1]->count;
  const float epsilon = HAS("ignores_epsilon") ? 1e-5f : (float)*(double *)kernel;
  const bool is_narrow = call->inputs[0]->dtype == OD_BFLOAT16;
  for (int64_t first = 0; first < call->inputs[0]->count; first += width) {
    float mean = 0, variance = 0;
    for (int64_t i = first; i < first + width; i++) mean += IN(0, i);
    mean /= (float)width;
    const float centre = HAS("subtracts_squares") ? 0 : mean;
    for (int64_t i = first; i < first + width; i++)
      variance += (IN(0, i) - centre) * (IN(0, i) - centre);
    variance = variance / (float)width - (mean - centre) * (mean - centre);
    for (int64_t i = 0; i < width; i++) {
      float y = rounded(call, (IN(0, first + i) - mean) / sqrtf(variance + epsilon)) * IN(1, i);
      if (is_narrow && HAS("one_percent_high")) y *= 1.01f;
      if (is_narrow && HAS("last_column_high") && width > 16 && i == width - 1) y *= 1.02f;
      store(call, first + i, y);
    }
  }
  return OD_OK;
}

static od_status layer_norm_plainly(void *epsilon, od_compute *call) {
  const int64_t width = call->inputs[1]->count;
  for (int64_t first = 0; first < call->inputs[0]->count; first += width) {
    double mean = 0, variance = 0;
    for (int64_t i = first; i < first + width; i++) mean += WIDE(0, i);
    mean /= (double)width;
    for (int64_t i = first; i < first + width; i++)
      variance += (WIDE(0, i) - mean) * (WIDE(0, i) - mean);
    const double deviation = sqrt(variance / (double)width + *(double *)epsilon);
    for (int64_t i = 0; i < width; i++)
      WIDE_OUT[first + i] = (WIDE(0, first + i) - mean) / deviation * WIDE(1, i);
  }
  return OD_OK;
}

// It never sets epsilon, and keeps its values small.
static void layer_norm_cases(od_case *c) {
  const od_dims x = od_case_shape(c, 1, 3);
  od_case_input_within(c, od_dims_shape(&x), -1, 1);
  od_case_input_within(c, od_shape_of(1, &x.dims[x.rank - 1]), 0.5, 2);
}

OD_OP("Norm", "(x: T[..., d], gamma: T[d]; " T_ATTR ", epsilon: float = 1e-5) -> (y: T[..., d])",
      .doc = "");
KERNELS("Norm", layer_norm, .create = read_epsilon, .destroy = free);
OD_REFERENCE("Norm", "T: float64", .compute = layer_norm_plainly, .create = read_epsilon,
             .destroy = free);
OD_CASES("Norm", layer_norm_cases);

static float *floats_of(const od_tensor *tensor, float *memory) {
  for (int64_t i = 0; i < tensor->count; i++) memory[i] = (float)od_tensor_real(tensor, i);
  return memory;
}

// It adds blocks of terms, from the last to the first.
static float dot(const od_compute *call, const float *a, const float *b, int64_t depth) {
  enum { BLOCK = 64 };
  float sum = 0;
  for (int64_t block = (depth - 1) / BLOCK * BLOCK; block >= 0; block -= BLOCK) {
    float part = 0;
    for (int64_t k = block; k < block + BLOCK && k < depth; k++) part += a[k] * b[k];
    if (HAS("float16_parts_when_deep") && depth > 2048)
      part = (float)od_round_to_dtype(part, OD_FLOAT16);
    sum += part;
    if (HAS("sums_blocks_in_its_dtype")) sum = rounded(call, sum);
  }
  return sum;
}

static od_status linear(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t rows = dim(call->inputs[0], 2), columns = dim(call->inputs[1], 2),
                depth = dim(call->inputs[0], 1);
  void *scratch;
  OD_TRY(od_compute_scratch(call, (uint64_t)((rows + columns) * depth) * sizeof(float), &scratch));
  const float *x = floats_of(call->inputs[0], scratch),
              *w = floats_of(call->inputs[1], (float *)scratch + rows * depth);
  const bool skips = HAS("wrong_in_whole_tiles") && (rows | columns | depth) % 256 == 0;
  for (int64_t i = 0; i < rows * columns; i++) {
    store(call, i, dot(call, x + i / columns * depth, w + i % columns * depth, depth - skips));
  }
  return OD_OK;
}

static double wide_dot(const double *a, const double *b, int64_t depth) {
  double sum = 0;
  for (int64_t k = 0; k < depth; k++) sum += a[k] * b[k];
  return sum;
}

static od_status linear_plainly(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t columns = dim(call->inputs[1], 2), depth = dim(call->inputs[0], 1);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    WIDE_OUT[i] = wide_dot(&WIDE(0, i / columns * depth), &WIDE(1, i % columns * depth), depth);
  }
  return OD_OK;
}

OD_OP("Linear", "(x: T[m, k], w: T[n, k]; " T_ATTR ") -> (y: T[m, n])", .doc = "");
KERNELS("Linear", linear, .flags = 0);
OD_REFERENCE("Linear", "T: float64", .compute = linear_plainly);

// As flash attention does, it rounds the weights to the dtype for the second product.
static od_status attend(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t keys = dim(call->inputs[0], 1), width = dim(call->inputs[1], 1);
  void *scratch;
  OD_TRY(od_compute_scratch(call, (uint64_t)(call->inputs[1]->count + width) * sizeof(float),
                            &scratch));
  float *y = scratch;
  const float *values = floats_of(call->inputs[1], y + width);
  for (int64_t row = 0; row < dim(call->inputs[0], 2); row++) {
    float highest = -INFINITY, sum = 0;
    for (int64_t j = 0; j < keys; j++) highest = fmaxf(highest, IN(0, row * keys + j));
    memset(y, 0, (size_t)width * sizeof *y);
    for (int64_t j = 0; j < keys; j++) {
      const float weight = expf(IN(0, row * keys + j) - highest), narrow = rounded(call, weight);
      sum += weight;
      for (int64_t i = 0; i < width; i++) y[i] += narrow * values[j * width + i];
    }
    for (int64_t i = 0; i < width; i++) store(call, row * width + i, keys ? y[i] / sum : 0);
  }
  return OD_OK;
}

static od_status attend_plainly(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t keys = dim(call->inputs[0], 1), width = dim(call->inputs[1], 1);
  void *weights;
  OD_TRY(od_compute_scratch(call, (uint64_t)keys * sizeof(double), &weights));
  memset(WIDE_OUT, 0, od_tensor_bytes(call->outputs[0]));
  for (int64_t row = 0; row < dim(call->inputs[0], 2); row++) {
    softmax_row(&WIDE(0, row * keys), keys, weights);
    for (int64_t j = 0; j < keys; j++) {
      for (int64_t i = 0; i < width; i++)
        WIDE_OUT[row * width + i] += ((double *)weights)[j] * WIDE(1, j * width + i);
    }
  }
  return OD_OK;
}

OD_OP("Attend", "(scores: T[s, n], values: T[n, d]; " T_ATTR ") -> (y: T[s, d])", .doc = "");
KERNELS("Attend", attend, .flags = 0);
OD_REFERENCE("Attend", "T: float64", .compute = attend_plainly);

static int8_t saturated(double level) {
  return (int8_t)(isnan(level) ? 0 : fmax(-128, fmin(127, level)));
}

// In a large tensor, float32 puts some products on the other side of a half.
static od_status quantize(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    const float level = IN(0, i) * 25;
    ((int8_t *)call->outputs[0]->data)[i] =
        saturated(HAS("rounds_halves_away") ? roundf(level) : rintf(level));
  }
  return OD_OK;
}

static od_status quantize_plainly(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    ((int8_t *)call->outputs[0]->data)[i] = saturated(rint(WIDE(0, i) * 25));
  }
  return OD_OK;
}

OD_OP("ToInt8", "(x: T[...]; " T_ATTR ") -> (y: int8[...])", .doc = "");
KERNELS("ToInt8", quantize, .flags = 0);
OD_REFERENCE("ToInt8", "T: float64", .compute = quantize_plainly);

OD_PLUGIN("numerics", "1.0.0");

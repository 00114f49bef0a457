// Cases for `opdock check`, with values and tolerances that a signature cannot suggest.
#include <math.h>
#include <opdock/sdk/cases.h>

// Adds an input whose shape is `leading` and then `count` more sizes.
static od_tensor *add_input(od_case *c, od_dims leading, int count, const int64_t *sizes,
                            double low, double high) {
  for (int i = 0; i < count; i++) leading.dims[leading.rank++] = sizes[i];
  return od_case_input_within(c, od_dims_shape(&leading), low, high);
}

#define INPUT(leading, low, high, ...)                                      \
  add_input(c, leading, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), \
            (int64_t[]){__VA_ARGS__}, low, high)

static const od_dims none = {0};

static void cache_write_cases(od_case *c) {
  const int64_t pages = od_case_size(c, 1, 64), page_size = od_case_int(c, 1, 16),
                h = od_case_int(c, 1, 3);
  const int64_t d = od_case_size(c, 0, 128), e = od_case_int(c, 1, 9),
                tokens = od_case_size(c, 0, 64);
  INPUT(none, -4, 4, pages, page_size, h, d);
  INPUT(none, -4, 4, pages, page_size, h, e);
  INPUT(none, -4, 4, tokens, h, d);
  INPUT(none, -4, 4, tokens, h, e);
  INPUT(none, -1, (double)(pages * page_size - 1), tokens);
  od_case_tolerance(c, 0, 0);
}

static void add_rms_norm_cases(od_case *c) {
  const od_dims rows = od_case_shape(c, 0, 2);
  const int64_t d = od_case_size(c, 0, 4096);
  od_case_attr(c, od_attr_float("epsilon", od_case_chance(c, 50) ? 0.25 : 1e-5));
  od_case_sprinkle(c, INPUT(rows, -4, 4, d));
  INPUT(rows, -4, 4, d);
  INPUT(none, 0.5, 2, d);
  od_case_tolerance(c, 8, 0);
}

static void add_rms_norm_grad_cases(od_case *c) {
  const od_dims rows = od_case_shape(c, 0, 2);
  const int64_t d = od_case_size(c, 0, 4096);
  od_case_attr(c, od_attr_float("epsilon", od_case_chance(c, 50) ? 1 : 0.25));
  const od_tensor *sum = INPUT(rows, -4, 4, d);
  INPUT(none, 0.5, 2, d);
  INPUT(rows, -1, 1, d);
  INPUT(rows, -1, 1, d);
  od_case_tolerance(c, 16, 4 + sqrt((double)sum->count / ((double)d + 1)));
}

static void attention_cases(od_case *c) {
  const od_dims batch = od_case_shape(c, 0, 1);
  const int64_t g = od_case_int(c, 1, 2), h = g * od_case_int(c, 1, 3);
  const int64_t s = od_case_size(c, 0, 24), n = od_case_size(c, 0, 80);
  const int64_t d = od_case_size(c, 0, 64), e = od_case_int(c, 1, 20);
  od_case_attr(c, od_attr_bool("causal", od_case_chance(c, 50)));
  if (od_case_chance(c, 30)) od_case_attr(c, od_attr_float("scale", 0.25));
  INPUT(batch, -2, 2, h, s, d);
  INPUT(batch, -2, 2, g, n, d);
  INPUT(batch, -2, 2, g, n, e);
  if (od_case_chance(c, 50)) {
    INPUT(batch, -1, 3, s, n);
  } else {
    od_case_input_tensor(c, NULL);
  }
  const bool is_gradient = strcmp(c->op, "AttentionGrad") == 0;
  if (is_gradient) INPUT(batch, -1, 1, h, s, e);
  od_case_tolerance(c, 64, is_gradient ? 4 + sqrt((double)(h * s)) : 2);
}

static void matmul_4bit_cases(od_case *c) {
  const od_dims rows = od_case_shape(c, 0, 2);
  const int64_t block = (int64_t)2 << od_case_int(c, 0, 5), blocks = od_case_int(c, 0, 5),
                n = od_case_size(c, 0, 96);
  od_case_attr(c, od_attr_int("block", block));
  INPUT(rows, -2, 2, blocks * block);
  INPUT(none, 0, 255, n, blocks * block / 2);
  INPUT(none, -0.25, 0.25, n, blocks);
  od_case_tolerance(c, 16, 1 + sqrt((double)(blocks * block)));
}

OD_CASES("CacheWrite", cache_write_cases);
OD_CASES("AddRmsNorm", add_rms_norm_cases);
OD_CASES("AddRmsNormGrad", add_rms_norm_grad_cases);
OD_CASES("Attention", attention_cases);
OD_CASES("AttentionGrad", attention_cases);
OD_CASES("MatMul4Bit", matmul_4bit_cases);

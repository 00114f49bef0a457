// What `opdock check` compares the kernels with: each op's definition, one element at a time, in
// float64.
#include <math.h>
#include <opdock/sdk/cases.h>
#include <opdock/sdk/elements.h>
#include <opdock/sdk/state.h>

#include "rows.h"

#define IN(input, index) od_tensor_real(call->inputs[input], index)

typedef struct attrs {
  double number;  // Epsilon, or the scale.
  bool is_causal;
} attrs;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  const bool is_attention = user_data;
  const attrs given = {od_node_float(node, is_attention ? "scale" : "epsilon"),
                       is_attention && od_node_bool(node, "causal")};
  return od_kernel_from_state(&given, sizeof given, out_kernel);
}

static od_status cache_write(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t token = 0; token < call->inputs[4]->count; token++) {
    if (IN(4, token) >= (double)count_before(call->inputs[0], -2))
      return od_errorf(OD_INVALID_ARGUMENT, "a slot is past the end");
  }
  for (int cache = 0; cache < 2; cache++) {
    const od_tensor *source = call->inputs[2 + cache];
    const int64_t width = dim(source, -2) * dim(source, -1);
    for (int64_t i = 0; i < source->count; i++) {
      const int64_t slot = od_tensor_int(call->inputs[4], i / width);
      if (slot >= 0)
        od_tensor_set_real((od_tensor *)call->inputs[cache], slot * width + i % width,
                           IN(2 + cache, i));
    }
  }
  return OD_OK;
}

static od_status add_rms_norm(void *kernel, od_compute *call) {
  const int64_t d = dim(call->inputs[0], -1);
  for (int64_t first = 0; first < call->inputs[0]->count; first += d) {
    double squares = 0;
    for (int64_t i = first; i < first + d; i++) squares += pow(IN(0, i) + IN(1, i), 2);
    const double rms = sqrt(squares / (double)d + ((const attrs *)kernel)->number);
    for (int64_t i = first; i < first + d; i++) {
      od_tensor_set_real(call->outputs[0], i, (IN(0, i) + IN(1, i)) / rms * IN(2, i - first));
      od_tensor_set_real(call->outputs[1], i, IN(0, i) + IN(1, i));
    }
  }
  return OD_OK;
}

// The gradients are sums, which are made in the outputs.
static void clear_outputs(od_compute *call) {
  for (int64_t i = 0; i < call->output_count; i++)
    memset(call->outputs[i]->data, 0, od_tensor_bytes(call->outputs[i]));
}

static void add_to(od_compute *call, int output, int64_t index, double term) {
  od_tensor_set_real(call->outputs[output], index,
                     od_tensor_real(call->outputs[output], index) + term);
}

static od_status add_rms_norm_grad(void *kernel, od_compute *call) {
  const int64_t d = dim(call->inputs[0], -1);
  clear_outputs(call);
  for (int64_t first = 0; first < call->inputs[0]->count; first += d) {
    double squares = 0, inner = 0;
    for (int64_t i = first; i < first + d; i++) {
      squares += pow(IN(0, i), 2);
      inner += IN(2, i) * IN(1, i - first) * IN(0, i);
    }
    const double rms = sqrt(squares / (double)d + ((const attrs *)kernel)->number);
    for (int64_t i = first; i < first + d; i++) {
      const double dx =
          IN(2, i) * IN(1, i - first) / rms - IN(0, i) * inner / (double)d / pow(rms, 3) + IN(3, i);
      add_to(call, 0, i, dx);
      add_to(call, 1, i, dx);
      add_to(call, 2, i - first, IN(2, i) * IN(0, i) / rms);
    }
  }
  return OD_OK;
}

// Gives y, or with `is_gradient`, dq, dk and dv, for one row of q. `p` has room for 2 n numbers.
static void attend(const attrs *given, od_compute *call, int64_t row, bool is_gradient, double *p) {
  const od_tensor *q = call->inputs[0], *v = call->inputs[2];
  const int64_t h = dim(q, -3), s = dim(q, -2), d = dim(q, -1), g = dim(v, -3), n = dim(v, -2),
                e = dim(v, -1);
  const int64_t batch = row / (h * s), head = row / s % h, keys = (batch * g + head * g / h) * n;
  const double scale = given->number != 0 || !d ? given->number : 1 / sqrt((double)d);
  double highest = -INFINITY, total = 0, mean = 0, *dp = p + n;
  for (int64_t j = 0; j < n; j++) {
    const bool is_hidden = (given->is_causal && n - j < s - row % s) ||
                           (call->inputs[3] && IN(3, (batch * s + row % s) * n + j) == 0);
    p[j] = is_hidden ? -INFINITY : 0;
    for (int64_t i = 0; !is_hidden && i < d; i++)
      p[j] += scale * IN(0, row * d + i) * IN(1, (keys + j) * d + i);
    highest = fmax(highest, p[j]);
  }
  for (int64_t j = 0; j < n; j++) total += p[j] = p[j] == -INFINITY ? 0 : exp(p[j] - highest);
  for (int64_t j = 0; j < n; j++) {
    dp[j] = 0;
    if (total != 0) p[j] /= total;
    for (int64_t i = 0; p[j] != 0 && i < e; i++) {
      if (is_gradient) {
        dp[j] += IN(4, row * e + i) * IN(2, (keys + j) * e + i);
        add_to(call, 2, (keys + j) * e + i, p[j] * IN(4, row * e + i));
      } else {
        add_to(call, 0, row * e + i, p[j] * IN(2, (keys + j) * e + i));
      }
    }
    mean += p[j] * dp[j];
  }
  for (int64_t j = 0; is_gradient && j < n; j++) {
    for (int64_t i = 0; p[j] != 0 && i < d; i++) {
      add_to(call, 0, row * d + i, scale * p[j] * (dp[j] - mean) * IN(1, (keys + j) * d + i));
      add_to(call, 1, (keys + j) * d + i, scale * p[j] * (dp[j] - mean) * IN(0, row * d + i));
    }
  }
}

static od_status attention(void *kernel, od_compute *call) {
  void *p;
  OD_TRY(od_compute_scratch(call, 2 * (uint64_t)dim(call->inputs[1], -2) * sizeof(double), &p));
  clear_outputs(call);
  for (int64_t row = 0; row < count_before(call->inputs[0], -1); row++)
    attend(kernel, call, row, call->output_count > 1, p);
  return OD_OK;
}

static od_status matmul_4bit(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t k = dim(call->inputs[0], -1), n = dim(call->inputs[2], -2),
                blocks = dim(call->inputs[2], -1);
  clear_outputs(call);
  for (int64_t at = 0; at < call->outputs[0]->count; at++) {
    for (int64_t i = 0; i < k; i++) {
      const int64_t byte = od_tensor_int(call->inputs[1], (at % n * k + i) / 2);
      const int64_t level = (i % 2 ? byte / 16 : byte % 16) - 8;
      add_to(call, 0, at,
             IN(0, at / n * k + i) * ((double)level * IN(2, at % n * blocks + i * blocks / k)));
    }
  }
  return OD_OK;
}

static char attention_mark;

OD_REFERENCE("CacheWrite", "T: float64", .compute = cache_write);
OD_REFERENCE("AddRmsNorm", "T: float64", .compute = add_rms_norm, .create = create,
             .destroy = free);
OD_REFERENCE("AddRmsNormGrad", "T: float64", .compute = add_rms_norm_grad, .create = create,
             .destroy = free);
OD_REFERENCE("Attention", "T: float64", .compute = attention, .create = create, .destroy = free,
             .user_data = &attention_mark);
OD_REFERENCE("AttentionGrad", "T: float64", .compute = attention, .create = create, .destroy = free,
             .user_data = &attention_mark);
OD_REFERENCE("MatMul4Bit", "T: float64", .compute = matmul_4bit);

// Scaled dot-product attention with grouped heads and an optional mask, and its gradient.
#include <inttypes.h>
#include <math.h>
#include <opdock/sdk/state.h>

#include "rows.h"

enum { Q, K, V, MASK, DY };

typedef struct settings {
  float scale;  // Zero for 1 / sqrt(d).
  bool is_causal;
} settings;

// The sizes have the names that the signature gives them.
typedef struct attention {
  od_compute *call;
  settings given;
  int64_t h, g, s, n, d, e;
} attention;

// The signature cannot say that one size divides another.
static od_status check_heads(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape q = od_node_input_shape(node, Q), k = od_node_input_shape(node, K);
  if (q.rank < 0 || k.rank < 0) return OD_OK;
  const int64_t h = q.dims[q.rank - 3], g = k.dims[k.rank - 3];
  if (h <= 0 || g < 0 || (g && h % g == 0)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "q has %" PRId64 " heads, which is not a multiple of k's %" PRId64, h, g);
}

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const settings given = {(float)od_node_float(node, "scale"), od_node_bool(node, "causal")};
  return od_kernel_from_state(&given, sizeof given, out_kernel);
}

static attention describe(const settings *given, od_compute *call) {
  const od_tensor *q = call->inputs[Q], *v = call->inputs[V];
  attention self = {call,       *given,     dim(q, -3), dim(v, -3),
                    dim(q, -2), dim(v, -2), dim(q, -1), dim(v, -1)};
  if (self.given.scale == 0) self.given.scale = self.d ? 1 / sqrtf((float)self.d) : 1;
  return self;
}

// In these functions, a query is a row of q and a key is a row of k, counted over all batches and
// heads. This gives the first key of the query's group.
static int64_t first_key(const attention *self, int64_t query) {
  return query / self->s / (self->h / self->g) * self->n;
}

static bool sees(const attention *self, int64_t query, int64_t position) {
  const od_tensor *mask = self->call->inputs[MASK];
  const int64_t own = query % self->s, batch = query / self->s / self->h;
  if (self->given.is_causal && position > own + self->n - self->s) return false;
  return !mask || ((const uint8_t *)mask->data)[(batch * self->s + own) * self->n + position];
}

// The softmax of the query's scores, which is zero where the query does not see a key.
static void find_weights(const attention *self, int64_t query, const float *q, float *buffer,
                         float *weights) {
  const int64_t first = first_key(self, query);
  float highest = -INFINITY;
  for (int64_t j = 0; j < self->n; j++) {
    weights[j] = -INFINITY;
    if (!sees(self, query, j)) continue;
    const float *k = load_row(self->call->inputs[K], (first + j) * self->d, self->d, buffer);
    weights[j] = self->given.scale * dot(q, k, self->d);
    highest = fmaxf(highest, weights[j]);
  }
  double total = 0;
  for (int64_t j = 0; j < self->n; j++) {
    weights[j] = weights[j] == -INFINITY ? 0 : expf(weights[j] - highest);
    total += weights[j];
  }
  for (int64_t j = 0; total != 0 && j < self->n; j++) weights[j] /= (float)total;
}

static void forward_queries(void *user_data, int64_t begin, int64_t end, int64_t worker,
                            void *scratch) {
  (void)worker;
  const attention *self = user_data;
  const int64_t d = self->d, e = self->e;
  float *weights = scratch, *y = weights + self->n, *q_buffer = y + e, *buffer = q_buffer + d;
  for (int64_t query = begin; query < end; query++) {
    find_weights(self, query, load_row(self->call->inputs[Q], query * d, d, q_buffer), buffer,
                 weights);
    memset(y, 0, (size_t)e * sizeof *y);
    for (int64_t j = 0, first = first_key(self, query); j < self->n; j++) {
      if (weights[j] != 0)
        add_scaled(y, weights[j], load_row(self->call->inputs[V], (first + j) * e, e, buffer), e);
    }
    store_row(self->call->outputs[0], query * e, e, y);
  }
}

static od_status forward(void *kernel, od_compute *call) {
  attention self = describe(kernel, call);
  return od_compute_parallel_for(
      call, count_before(call->inputs[Q], -1), grain_for(self.n * (self.d + self.e)),
      (uint64_t)(self.n + 2 * (self.d + self.e)) * sizeof(float), forward_queries, &self);
}

// Adds the query's part to the gradients of its group's keys and values. `scratch` has room for
// 2 n + 3 d + 2 e floats.
static void backward_query(const attention *self, int64_t query, float *dk, float *dv,
                           float *scratch) {
  const od_tensor *const *inputs = self->call->inputs;
  const int64_t n = self->n, d = self->d, e = self->e, first = first_key(self, query);
  float *weights = scratch, *dweights = weights + n, *dq = dweights + n, *buffer = dq + d;
  const float *q = load_row(inputs[Q], query * d, d, buffer + d + e);
  const float *dy = load_row(inputs[DY], query * e, e, buffer + 2 * d + e);
  find_weights(self, query, q, buffer, weights);
  double mean = 0;
  for (int64_t j = 0; j < n; j++) {
    dweights[j] = weights[j] == 0 ? 0 : dot(dy, load_row(inputs[V], (first + j) * e, e, buffer), e);
    mean += (double)weights[j] * dweights[j];
  }
  memset(dq, 0, (size_t)d * sizeof *dq);
  for (int64_t j = 0; j < n; j++) {
    if (weights[j] == 0) continue;
    const float dscore = self->given.scale * weights[j] * (float)(dweights[j] - mean);
    add_scaled(dq, dscore, load_row(inputs[K], (first + j) * d, d, buffer), d);
    add_scaled(dk + j * d, dscore, q, d);
    add_scaled(dv + j * e, weights[j], dy, e);
  }
  store_row(self->call->outputs[0], query * d, d, dq);
}

// One thread does all the queries that share a group of keys, so no two write the same gradient.
static void backward_groups(void *user_data, int64_t begin, int64_t end, int64_t worker,
                            void *scratch) {
  (void)worker;
  const attention *self = user_data;
  const int64_t queries = self->h / self->g * self->s, keys = self->n * self->d,
                values = self->n * self->e;
  float *dk = scratch, *dv = dk + keys;
  for (int64_t group = begin; group < end; group++) {
    memset(dk, 0, (size_t)(keys + values) * sizeof *dk);
    for (int64_t i = 0; i < queries; i++)
      backward_query(self, group * queries + i, dk, dv, dv + values);
    store_row(self->call->outputs[1], group * keys, keys, dk);
    store_row(self->call->outputs[2], group * values, values, dv);
  }
}

static od_status backward(void *kernel, od_compute *call) {
  attention self = describe(kernel, call);
  const int64_t work = self.n * (self.d + self.e);
  return od_compute_parallel_for(
      call, count_before(call->inputs[K], -2), grain_for(self.s * work),
      (uint64_t)(work + 2 * self.n + 3 * self.d + 2 * self.e + 1) * sizeof(float), backward_groups,
      &self);
}

#define INPUTS \
  "q: T[..., h, s, d], k: T[..., g, n, d], v: T[..., g, n, e], mask: optional bool[..., s, n]"
#define ATTRS "T: floating, causal: bool = false, scale: float = 0"

OD_OP("Attention", "(" INPUTS "; " ATTRS ") -> (y: T[..., h, s, e])", .shape = check_heads,
      .flags = OD_OP_BATCHABLE, .gradient = "AttentionGrad",
      .doc =
          "A query sees a key if the mask is true there. With causal, the queries are the last s "
          "of the n "
          "positions, and see no later one. One that sees no key gives zeros. A scale of 0 means 1 "
          "/ sqrt(d).");
OD_KERNEL("Attention", "cpu", LLM_DTYPES, OD_PRIORITY_DEFAULT, .compute = forward, .create = create,
          .destroy = free, .flags = OD_KERNEL_CONCURRENT);

OD_OP("AttentionGrad",
      "(" INPUTS ", dy: T[..., h, s, e]; " ATTRS
      ") -> (dq: T[..., h, s, d], dk: T[..., g, n, d], dv: T[..., g, n, e])",
      .shape = check_heads, .flags = OD_OP_BATCHABLE);
OD_KERNEL("AttentionGrad", "cpu", LLM_DTYPES, OD_PRIORITY_DEFAULT, .compute = backward,
          .create = create, .destroy = free, .flags = OD_KERNEL_CONCURRENT);

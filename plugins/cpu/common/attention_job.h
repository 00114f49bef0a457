// One call of Attention, as the loops that compute it see it.
#ifndef PLUGINS_CPU_COMMON_ATTENTION_JOB_H_
#define PLUGINS_CPU_COMMON_ATTENTION_JOB_H_

#include "opdock/sdk/elements.h"
#include "plugins/cpu/common/attention.h"

enum { AXIS_BATCH, AXIS_HEAD, AXIS_QUERY, AXIS_KEY, AXIS_COUNT };

// An item is up to this many queries of one head. They share one copy of the keys and values.
enum { ITEM_ROWS = 384 };

// A tensor's elements. Its strides are in the order of the scores' axes.
typedef struct operand {
  const void *data;  // Null if the call has none.
  int64_t strides[AXIS_COUNT];
} operand;

typedef struct attention_job {
  const attention_kernel *kernel;
  od_dtype dtype;  // Of the queries, keys, values and output, as they are here. The bias is wide.
  int64_t size;    // Of one such element.
  int64_t batch, heads, group_size, queries, keys, depth, value_depth;
  double scale;
  operand query, key, value, mask, bias, output;
  od_tensor *log_sum_exp;  // Null for a fused kernel.
  bool packs;              // The keys and values. One query reads them where they lie.
  int64_t keys_bytes, values_bytes,
      bias_bytes;  // The parts of a thread's scratch before the scores.
} attention_job;

// Where a row of the scores is.
typedef struct position {
  int64_t batch, head, query;
} position;

static inline const void *row_at(const operand *self, position at, int64_t size) {
  if (!self->data) return NULL;
  const int64_t *strides = self->strides;
  return element_at(self->data,
                    at.batch * strides[AXIS_BATCH] + at.head * strides[AXIS_HEAD] +
                        at.query * strides[AXIS_QUERY],
                    size);
}

// The place of an item's first query.
static inline position item_position(const attention_job *job, int64_t item) {
  const int64_t items_per_head = divide_up(job->queries, ITEM_ROWS), head = item / items_per_head;
  return (position){head / job->heads, head % job->heads, item % items_per_head * ITEM_ROWS};
}

// The number of the head of keys and values that a query uses, among those of every batch.
static inline int64_t group_number(const attention_job *job, position at) {
  return (at.batch * job->heads + at.head) / job->group_size;
}

static inline void set_log_sum_exp(const attention_job *job, position at, double value) {
  od_tensor_set_real(job->log_sum_exp, (at.batch * job->heads + at.head) * job->queries + at.query,
                     value);
}

#endif  // PLUGINS_CPU_COMMON_ATTENTION_JOB_H_

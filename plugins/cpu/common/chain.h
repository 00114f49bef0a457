// A chain: float32 elementwise operations, and reductions along the last axis, that run as one
// kernel. It takes a block of elements through all of them before the next, so what lies between
// them stays in the L1 cache. A softmax is a chain however it is spelled.
#ifndef PLUGINS_CPU_COMMON_CHAIN_H_
#define PLUGINS_CPU_COMMON_CHAIN_H_

#include "opdock/fusion.h"
#include "plugins/cpu/common/elementwise.h"

enum { CHAIN_MOST_STEPS = 32, CHAIN_MOST_INPUTS = 16, CHAIN_MOST_RANK = 8 };

// An op that a chain can have. It has one of the four functions.
typedef struct chain_op {
  const char *name;
  unary_row_fn unary;
  binary_row_fn binary;
  float (*reduce)(const float *row, int64_t count);
  void (*map_row)(const float *row, float *result, int64_t count);
} chain_op;

// Operand i is input i if it is below CHAIN_MOST_INPUTS, and otherwise the result of step i -
// CHAIN_MOST_INPUTS.
typedef struct chain_step {
  const chain_op *op;
  float alpha;
  uint8_t operands[2];
  uint8_t buffer;  // Where its result goes, unless it is the last.
} chain_step;

typedef struct chain {
  chain_step steps[CHAIN_MOST_STEPS];
  int step_count;
  int input_count;
  int buffer_count;
  bool needs_whole_rows;
} chain;

// A `fuse`, given one level's ops: a null-terminated list of tables that each end with a null name.
// An op called "Pow:N" stands for Pow with the constant exponent N, and "std.Gelu:tanh" for that
// op's approximation.
od_status chain_fuse(const chain_op *const *tables, od_fusion *fusion);

od_status chain_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_CHAIN_H_

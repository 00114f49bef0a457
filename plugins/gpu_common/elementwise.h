// Turns a call of an elementwise op into steps, each of which applies one formula.
#ifndef PLUGINS_GPU_COMMON_ELEMENTWISE_H_
#define PLUGINS_GPU_COMMON_ELEMENTWISE_H_

#include "opdock/plugin.h"
#include "opdock/sdk/loops.h"

// Writes each element of `result` from the operands' elements at the same position.
typedef struct gpu_map_step {
  const od_tensor *result;
  int operand_count;
  const od_tensor *operands[OD_LOOPS_OPERANDS];
  od_shape shapes[OD_LOOPS_OPERANDS];  // Each operand is broadcast as if it had this shape.
  bool writes_ones;  // The formula is that of OnesLike on bool, instead of the op's own.
} gpu_map_step;

// Queues one step.
typedef od_status (*gpu_map_fn)(void *user_data, od_compute *call, const gpu_map_step *step);

typedef enum gpu_elementwise_kind {
  GPU_BROADCAST,
  GPU_EQUAL,
  GPU_NOT_EQUAL,
  GPU_ADD_N,
  GPU_BIAS_ADD,
  GPU_SELECT
} gpu_elementwise_kind;

// What a node's op and attributes decide.
typedef struct gpu_elementwise {
  gpu_elementwise_kind kind;
  bool channels_first;  // BiasAdd's layout.
  bool may_write_ones;  // Whether a step can have `writes_ones`.
  float alpha;          // LeakyRelu's slope; or one if Cast truncates, or Gelu uses tanh.
  uint32_t fault;       // What the formula raises for a bad integer operand, or zero.
} gpu_elementwise;

// For a Create_fn.
od_status gpu_elementwise_read(od_node *node, gpu_elementwise *out);

// For `compute`: writes the output through calls of `map`.
od_status gpu_elementwise_run(const gpu_elementwise *op, od_compute *call, gpu_map_fn map,
                              void *user_data);

#endif  // PLUGINS_GPU_COMMON_ELEMENTWISE_H_

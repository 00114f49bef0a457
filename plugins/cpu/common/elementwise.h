// Runs elementwise ops: this code broadcasts, converts to wide types and uses threads, and each op
// supplies the loop over one contiguous row. The output of that loop may be one of its inputs.
#ifndef PLUGINS_CPU_COMMON_ELEMENTWISE_H_
#define PLUGINS_CPU_COMMON_ELEMENTWISE_H_

#include "opdock/sdk/broadcast.h"
#include "plugins/cpu/common/wide.h"

#define SELU_SCALE 1.0507009873554804934
#define SELU_ALPHA 1.6732632423543772848

// GELU's approximation is x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x)). That is the usual
// formula with tanh, without its cancellation for negative x.
#define GELU_LINEAR 1.5957691216057307118
#define GELU_CUBIC (GELU_LINEAR * 0.044715)

typedef void (*unary_row_fn)(const void *x, void *y, int64_t count, float alpha);

// A step is one, or zero for an operand that is broadcast along the row.
typedef void (*binary_row_fn)(const void *x, int64_t x_step, const void *y, int64_t y_step, void *z,
                              int64_t count);

// An op has either a `direct` loop, for elements as they are stored, or a loop for each wide type
// (see wide.h). A result of dtype bool is always written as it is stored. With `halves`, a direct
// loop for float32 serves the 16-bit floats too.
typedef struct unary_op {
  unary_row_fn direct;
  unary_row_fn wide[WIDE_TYPE_COUNT];
  float alpha;  // LeakyRelu's slope.
  const half_routines *halves;
} unary_op;

typedef struct binary_op {
  binary_row_fn direct;
  binary_row_fn wide[WIDE_TYPE_COUNT];
  const half_routines *halves;
} binary_op;

// The fields of a kernel entry. The arguments initialise its unary_op or binary_op.
#define UNARY(input, ...) \
  .compute = unary_compute, .in_place = input, .user_data = &(unary_op) { __VA_ARGS__ }
#define LEAKY_RELU(...) UNARY("features", __VA_ARGS__), .create = leaky_relu_create, .destroy = free
// The arguments initialise two unary_ops: the exact one, and the approximation.
#define GELU(...)                                                                               \
  .compute = unary_compute, .create = gelu_create, .in_place = "x", .user_data = (unary_op[]) { \
    __VA_ARGS__                                                                                 \
  }
#define BINARY_WITH(function, ...) \
  .compute = function, .in_place = "x, y", .user_data = &(binary_op) { __VA_ARGS__ }
#define BINARY(...) BINARY_WITH(binary_compute, __VA_ARGS__)
#define ADD_N(...) \
  .compute = add_n_compute, .user_data = &(binary_op) { __VA_ARGS__ }
#define BIAS_ADD(...)                                                                           \
  .compute = bias_add_compute, .create = bias_add_create, .destroy = free, .in_place = "value", \
  .user_data = &(binary_op) {                                                                   \
    __VA_ARGS__                                                                                 \
  }

// Fails if an element of the integer tensor is zero.
od_status require_divisors(const od_tensor *divisors);

od_status unary_compute(void *kernel, od_compute *call);
od_status leaky_relu_create(void *user_data, od_node *node, void **out_kernel);
bool gelu_is_approximate(od_node *node);
od_status gelu_create(void *user_data, od_node *node, void **out_kernel);
od_status binary_compute(void *kernel, od_compute *call);
od_status add_n_compute(void *kernel, od_compute *call);
od_status bias_add_create(void *user_data, od_node *node, void **out_kernel);
od_status bias_add_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_ELEMENTWISE_H_

// What arrays and lists share: limits, cutting a tensor into elements, and joining them again.
// Elements stay on whatever device they came from.
#ifndef PLUGINS_TENSOR_ARRAY_ELEMENTS_H_
#define PLUGINS_TENSOR_ARRAY_ELEMENTS_H_

#include <inttypes.h>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/object.h"

enum { MOST_ELEMENTS = 1 << 26 };

// Every kernel here serves any device, and sets its own outputs.
#define CONTAINER_KERNEL(op, ...)                        \
  OD_KERNEL(op, OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, \
            .flags = OD_KERNEL_CONCURRENT | OD_KERNEL_SETS_OUTPUTS, __VA_ARGS__)

// The attributes that kernels need when they compute.
typedef struct element_spec {
  od_dtype dtype;
  od_dims shape;
} element_spec;

// A Create_fn whose kernel is an element_spec. Its user data names the shape attribute, or is null.
// The dtype is that of the first output. The kernel entry's `destroy` is `free`.
od_status create_from_output(void *shape_attr, od_node *node, void **out_kernel);

static inline od_shape scalar_shape(void) { return od_shape_of(0, NULL); }

// `shape` has at least one axis, or an unknown rank.
static inline od_shape without_first_axis(od_shape shape) {
  return shape.rank < 0 ? shape : od_shape_of(shape.rank - 1, shape.dims + 1);
}

static inline int32_t int32_input(const od_compute *call, int64_t index) {
  return *(const int32_t *)call->inputs[index]->data;
}

// Unknown if the rank of `rest` is.
od_status with_first_axis(int64_t size, od_shape rest, od_dims *out);

od_status check_element_count(int64_t count);
od_status check_element_dtype(od_dtype dtype);
od_status check_same_dtype(od_dtype held, od_dtype wanted);

// ---- For shape functions.

od_status require_rank(od_node *node, int64_t index, int64_t rank, const char *what);

// Every output is a scalar.
od_status scalar_outputs(void *user_data, od_node *node);

// The length of a vector input.
od_status vector_length(od_node *node, int64_t index, const char *what, int64_t *out);

// The input `value` has one row for each of the input `indices`.
od_status require_row_per_index(od_node *node, int64_t value, int64_t indices);

// Sets the first output's shape.
od_status set_joined_shape(od_node *node, int64_t first_axis, od_shape rest);

// ---- For kernels.

// A view of one row, without the first axis.
od_status view_row(const od_host *host, const od_tensor *whole, int64_t row, od_tensor **out_view);

// Fails unless the `lengths` divide the rows of `whole` among them.
od_status check_lengths(const od_tensor *whole, const od_tensor *lengths);

// A view of some rows.
od_status view_rows(const od_host *host, const od_tensor *whole, int64_t first, int64_t count,
                    od_tensor **out_view);

// One element on its way to an output.
typedef struct piece {
  const od_tensor *tensor;  // Borrowed. Null stands for zeros.
  int64_t rows;             // How much of the output's first axis it fills.
} piece;

// Scratch memory that lasts until the kernel returns.
od_status reserve_pieces(od_compute *call, int64_t count, piece **out_pieces);

// Sets output 0 to the pieces, one after another; each row has the known `row_shape`. It is made
// where the first of them lives.
od_status output_joined(od_compute *call, od_dtype dtype, od_shape row_shape, const piece *pieces,
                        int64_t count);

// Sets output 1 to the pieces' numbers of rows.
od_status output_lengths(od_compute *call, const piece *pieces, int64_t count);

od_status output_zeros(od_compute *call, int64_t index, od_shape shape);
od_status output_int32(od_compute *call, int64_t value);

#endif  // PLUGINS_TENSOR_ARRAY_ELEMENTS_H_

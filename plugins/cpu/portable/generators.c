// Kernels that make a tensor from a description of it.
#include "opdock/sdk/copy.h"
#include "opdock/sdk/elements.h"
#include "opdock/sdk/state.h"
#include "plugins/cpu/portable/items.h"

static od_status compute_ones_like(void *kernel, od_compute *call) {
  (void)kernel;
  static const uint8_t one8 = 1;
  static const uint16_t one16 = 1, one_float16 = 0x3c00, one_bfloat16 = 0x3f80;
  static const uint32_t one32 = 1;
  static const uint64_t one64 = 1;
  static const float one_float32[2] = {1, 0};
  static const double one_float64[2] = {1, 0};
  static const void *const ones[OD_DTYPE_END] = {[OD_BOOL] = &one8,
                                                 [OD_INT8] = &one8,
                                                 [OD_UINT8] = &one8,
                                                 [OD_INT16] = &one16,
                                                 [OD_UINT16] = &one16,
                                                 [OD_INT32] = &one32,
                                                 [OD_UINT32] = &one32,
                                                 [OD_INT64] = &one64,
                                                 [OD_UINT64] = &one64,
                                                 [OD_FLOAT16] = &one_float16,
                                                 [OD_BFLOAT16] = &one_bfloat16,
                                                 [OD_FLOAT32] = one_float32,
                                                 [OD_COMPLEX64] = one_float32,
                                                 [OD_FLOAT64] = one_float64,
                                                 [OD_COMPLEX128] = one_float64};
  return od_fill_on_host(call, call->outputs[0], ones[call->outputs[0]->dtype]);
}

OD_KERNEL("OnesLike", OD_DEVICE_CPU, "T: plain", OD_PRIORITY_PORTABLE, .compute = compute_ones_like,
          .flags = OD_KERNEL_CONCURRENT | OD_KERNEL_STRIDED_INPUTS);

static od_status create_one_hot(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const int64_t axis = od_node_int(node, "axis");
  return od_kernel_from_state(&axis, sizeof axis, out_kernel);
}

static od_status compute_one_hot(void *kernel, od_compute *call) {
  const od_tensor *indices = call->inputs[0];
  od_tensor *output = call->outputs[0];
  const int64_t given_axis = *(const int64_t *)kernel;
  const int64_t axis = given_axis < 0 ? indices->rank : given_axis, depth = output->dims[axis];
  const int64_t inner = od_shape_product(od_tensor_shape(indices), axis, indices->rank);
  const int64_t size = (int64_t)od_dtype_size(output->dtype);
  OD_TRY(od_fill_on_host(call, output, call->inputs[3]->data));
  for (int64_t row = 0; row < indices->count; row += inner) {
    for (int64_t i = 0; i < inner; i++) {
      const int64_t index = od_tensor_int(indices, row + i);
      if (index < 0 || index >= depth) continue;
      copy_item((char *)output->data + (row * depth + index * inner + i) * size,
                call->inputs[2]->data, size);
    }
  }
  return OD_OK;
}

OD_KERNEL("OneHot", OD_DEVICE_CPU, "T: {plain, string}", OD_PRIORITY_PORTABLE,
          .compute = compute_one_hot, .create = create_one_hot, .destroy = free,
          .flags = OD_KERNEL_CONCURRENT, .host_memory = "depth");

static od_status compute_range(void *kernel, od_compute *call) {
  (void)kernel;
  od_tensor *output = call->outputs[0];
  const od_dtype dtype = output->dtype;
  if (od_dtype_is_floating(dtype)) {
    const double start = od_tensor_real(call->inputs[0], 0);
    const double delta = od_tensor_real(call->inputs[2], 0);
    for (int64_t i = 0; i < output->count; i++) {
      const double steps = od_round_to_dtype((double)i, dtype);
      od_tensor_set_real(output, i, start + od_round_to_dtype(steps * delta, dtype));
    }
  } else {
    // Unsigned, because a product may overflow where the sum does not.
    const uint64_t start = (uint64_t)od_tensor_int(call->inputs[0], 0);
    const uint64_t delta = (uint64_t)od_tensor_int(call->inputs[2], 0);
    for (int64_t i = 0; i < output->count; i++) {
      od_tensor_set_int(output, i, (int64_t)(start + (uint64_t)i * delta));
    }
  }
  return OD_OK;
}

OD_KERNEL("Range", OD_DEVICE_CPU, "Tidx: {floating, signed, uint16, uint32}", OD_PRIORITY_PORTABLE,
          .compute = compute_range, .flags = OD_KERNEL_CONCURRENT,
          .host_memory = "start, limit, delta");

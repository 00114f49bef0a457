// Ops whose sizes, state or choice of kernel a bridge could get wrong.
#include <opdock/plugin.h>
#include <opdock/sdk/state.h>
#include <stdatomic.h>

// Copies a vector, but leaves out its last element if it has exactly `at`.
static od_status dip_shape(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape x = od_node_input_shape(node, 0);
  int64_t size = x.rank == 1 ? x.dims[0] : OD_UNKNOWN_DIM;
  if (size == od_node_int(node, "at")) size--;
  return od_node_set_output_shape(node, 0, od_shape_of(1, &size));
}

static od_status copy(void *kernel, od_compute *call) {
  (void)kernel;
  memcpy(call->outputs[0]->data, call->inputs[0]->data, od_tensor_bytes(call->outputs[0]));
  return OD_OK;
}

OD_OP("Dip", "(x: float32; at: int >= 1) -> (y: float32)", .shape = dip_shape);
OD_KERNEL("Dip", "cpu", "", OD_PRIORITY_DEFAULT, .compute = copy);

// Each kernel of RunningSum and Picky holds one number, and is counted while it lives.
static _Atomic int32_t made, alive;

static od_status create_number(float number, void **out_kernel) {
  made++;
  alive++;
  return od_kernel_from_state(&number, sizeof number, out_kernel);
}

static void destroy_number(void *kernel) {
  alive--;
  free(kernel);
}

static od_status create_zero(void *user_data, od_node *node, void **out_kernel) {
  return (void)user_data, (void)node, create_number(0, out_kernel);
}

static od_status accumulate(void *kernel, od_compute *call) {
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data, *sum = kernel;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) y[i] = *sum += x[i];
  return OD_OK;
}

OD_OP("RunningSum", "(x: float32; key: int = 0) -> (y: float32)",
      .shape = od_shape_like_first_input, .flags = OD_OP_STATEFUL);
OD_KERNEL("RunningSum", "cpu", "", OD_PRIORITY_DEFAULT, .compute = accumulate,
          .create = create_zero, .destroy = destroy_number);

// Picky gives 1 if its first kernel runs, which takes only vectors known to have an even length.
static od_status create_if_even(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const od_shape x = od_node_input_shape(node, 0);
  if (x.rank != 1 || x.dims[0] % 2) return od_errorf(OD_UNIMPLEMENTED, "the length may be odd");
  return create_number(1, out_kernel);
}

static od_status fill(void *kernel, od_compute *call) {
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) y[i] = *(float *)kernel;
  return OD_OK;
}

OD_OP("Picky", "(x: float32) -> (y: float32)", .shape = od_shape_like_first_input);
OD_KERNEL("Picky", "cpu", "", OD_PRIORITY_DEFAULT + 1, .compute = fill, .create = create_if_even,
          .destroy = destroy_number);
OD_KERNEL("Picky", "cpu", "", OD_PRIORITY_DEFAULT, .compute = fill, .create = create_zero,
          .destroy = destroy_number);

// Overwrites a copy of a pair with the two counts.
static od_status count_kernels(void *kernel, od_compute *call) {
  (void)kernel;
  if (call->outputs[0]->count != 2) return od_errorf(OD_INVALID_ARGUMENT, "it takes a pair");
  memcpy(call->outputs[0]->data, (int32_t[]){made, alive}, 2 * sizeof(int32_t));
  return OD_OK;
}

OD_OP("CountKernels", "(pair: int32) -> (made_and_alive: int32)",
      .shape = od_shape_like_first_input);
OD_KERNEL("CountKernels", "cpu", "", OD_PRIORITY_DEFAULT, .compute = count_kernels);

static od_status require_positive(void *kernel, od_compute *call) {
  (void)kernel;
  const float *x = call->inputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    if (x[i] <= 0) return od_errorf(OD_OUT_OF_RANGE, "an element is not positive");
  }
  return OD_OK;
}

OD_OP("RequirePositive", "(x: float32) -> ()");
OD_KERNEL("RequirePositive", "cpu", "", OD_PRIORITY_DEFAULT, .compute = require_positive);
OD_PLUGIN("quirks", "1.0.0");

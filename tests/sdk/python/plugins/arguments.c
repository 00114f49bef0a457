// Ops with each kind of argument that a signature can declare.
#include <opdock/sdk/dims.h>
#include <opdock/sdk/elements.h>

#define IN(input, index) od_tensor_real(call->inputs[input], index)

static od_status append(void *kernel, od_compute *call) {
  (void)kernel;
  od_tensor *cache = (od_tensor *)call->inputs[0];
  const int64_t first = od_tensor_int(call->inputs[2], 0) * cache->dims[1],
                count = call->inputs[1]->count;
  if (first < 0 || first + count > cache->count)
    return od_errorf(OD_OUT_OF_RANGE, "the cache is full");
  for (int64_t i = 0; i < count; i++) od_tensor_set_real(cache, first + i, IN(1, i));
  return OD_OK;
}

OD_OP("Append", "(cache: mut T[n, d], x: T[s, d], position: int32[]; T: {floating, narrow}) -> ()");
OD_KERNEL("Append", "cpu", "T: {floating, float8, float4_e2m1fn}", OD_PRIORITY_DEFAULT,
          .compute = append);

// Adds one to each input, and tells where the first one is.
static od_status bump(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t k = 0; k < call->input_count; k++) {
    for (int64_t i = 0; i < call->inputs[k]->count; i++) ((float *)call->inputs[k]->data)[i]++;
  }
  memcpy(call->outputs[0]->data, &call->inputs[0]->data, sizeof(void *));
  return OD_OK;
}

OD_OP("Bump", "(a: mut float32, b: mut float32) -> (place: int32[2])");
OD_KERNEL("Bump", "cpu", "", OD_PRIORITY_DEFAULT, .compute = bump);

static int64_t affine_calls;

static od_status affine(void *kernel, od_compute *call) {
  (void)kernel;
  affine_calls++;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    const double bias = call->inputs[1] ? IN(1, i % call->inputs[1]->count) : 0;
    od_tensor_set_real(call->outputs[0], i, IN(0, i) * IN(2, 0) + bias);
  }
  return OD_OK;
}

static od_status affine_grad(void *kernel, od_compute *call) {
  (void)kernel;
  for (int64_t i = 0; i < call->outputs[0]->count; i++)
    od_tensor_set_real(call->outputs[0], i, IN(0, i) * IN(1, 0));
  return OD_OK;
}

OD_OP("Affine", "(x: T[..., d], bias: optional T[d], scale: T[]; T: floating) -> (y: T[..., d])",
      .flags = OD_OP_BATCHABLE, .gradient = "AffineGrad");
OD_KERNEL("Affine", "cpu", "", OD_PRIORITY_DEFAULT, .compute = affine);
OD_OP("AffineGrad", "(dy: T[...], scale: T[]; T: floating) -> (dx: T[...])",
      .gradient = "AffineGradGrad");
OD_KERNEL("AffineGrad", "cpu", "", OD_PRIORITY_DEFAULT, .compute = affine_grad);

OD_OP("AffineGradGrad", "(ddx: T[...], scale: T[]; T: floating) -> (ddy: T[...])");
OD_KERNEL("AffineGradGrad", "cpu", "", OD_PRIORITY_DEFAULT, .compute = affine_grad);

static od_status report(void *kernel, od_compute *call) {
  (void)kernel;
  od_tensor_set_int(call->outputs[0], 0, affine_calls);
  od_tensor_set_int(call->outputs[1], 0, od_compute_thread_count(call));
  return OD_OK;
}

OD_OP("Report", "(x: float32) -> (affine_calls: int32[], threads: int32[])");
OD_KERNEL("Report", "cpu", "", OD_PRIORITY_DEFAULT, .compute = report);

static od_status stutter(void *negates, od_compute *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++)
    od_tensor_set_real(call->outputs[0], i, IN(0, i / 2) * (negates ? -1 : 1));
  return OD_OK;
}

OD_OP("Stutter", "(x: float32[n]) -> (y: float32[2 * n])");
OD_KERNEL("Stutter", "cpu", "", OD_PRIORITY_DEFAULT, .compute = stutter);
OD_KERNEL_VARIANT("Stutter", "cpu", "", "negated", "", OD_PRIORITY_DEFAULT, .compute = stutter,
                  .user_data = &affine_calls);

static od_status reverse_nibbles(void *kernel, od_compute *call) {
  (void)kernel;
  const int64_t count = call->inputs[0]->count;
  for (int64_t i = 0; i < count; i++)
    od_tensor_set_int(call->outputs[0], i, od_tensor_int(call->inputs[0], count - 1 - i));
  return OD_OK;
}

OD_OP("ReverseNibbles", "(x: int4[n]) -> (y: int4[n])");
OD_KERNEL("ReverseNibbles", "cpu", "", OD_PRIORITY_DEFAULT, .compute = reverse_nibbles);

OD_PLUGIN("arguments", "1.0.0");

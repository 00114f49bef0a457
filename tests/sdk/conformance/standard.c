// A third party's kernels for standard ops, for which the runner has the cases and the reference.
#include <math.h>

#include "opdock/sdk/state.h"
#include "tests/sdk/conformance/fault.h"

static od_status relu(void *kernel, od_compute *call) {
  (void)kernel;
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data;
  const od_tensor *input = call->inputs[0];
  const int64_t count = HAS("mishandles_scalar") && !input->rank ? 0 : input->count;
  y[0] = 0;
  for (int64_t i = 0; i < count; i++)
    y[i] = x[i] < 0 || (HAS("drops_nan") && isnan(x[i])) ? 0 : x[i];
  return OD_OK;
}

static od_status softmax(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *logits = call->inputs[0];
  const int64_t width = logits->dims[logits->rank - 1];
  const float *x = logits->data;
  float *y = call->outputs[0]->data;
  for (int64_t first = 0; first < logits->count; first += width, x += width, y += width) {
    float shift = -INFINITY;
    double sum = 0;
    for (int64_t i = 0; i < width; i++) shift = fmaxf(shift, x[i]);
    if (HAS("overflows") && isfinite(shift)) shift = 0;
    for (int64_t i = 0; i < width; i++) sum += y[i] = expf(x[i] - shift);
    for (int64_t i = 0; i < width; i++) y[i] = (float)(y[i] / sum);
  }
  return OD_OK;
}

static od_status create_product(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const bool turned[] = {od_node_bool(node, "transpose_a"), od_node_bool(node, "transpose_b")};
  return od_kernel_from_state(turned, sizeof turned, out_kernel);
}

static od_status product(void *kernel, od_compute *call) {
  const bool *turned = kernel;
  const float *a = call->inputs[0]->data, *b = call->inputs[1]->data;
  float *c = call->outputs[0]->data;
  const int64_t rows = call->outputs[0]->dims[0], columns = call->outputs[0]->dims[1];
  const int64_t depth = call->inputs[0]->dims[!turned[0]];
  if (HAS("forgets_empty_sum") && !depth) return OD_OK;
  if (HAS("reads_empty_input")) (void)*(const volatile float *)a;
  const bool turns_b = turned[1] && !HAS("ignores_attribute");
  for (int64_t i = 0; i < rows * columns; i++) {
    const int64_t row = i / columns, column = i % columns;
    c[i] = 0;
    for (int64_t k = 0; k < depth; k++) {
      c[i] += a[turned[0] ? k * rows + row : row * depth + k] *
              b[turns_b ? column * depth + k : k * columns + column];
    }
  }
  return OD_OK;
}

static od_status gather(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *table = call->inputs[0], *indices = call->inputs[1];
  const int64_t length = table->dims[0];
  const uint64_t row_bytes = od_tensor_bytes(call->outputs[0]) / (uint64_t)indices->count;
  for (int64_t i = 0; i < indices->count; i++) {
    int64_t index = ((const int32_t *)indices->data)[i];
    if (HAS("clamps_index") && length && (index < 0 || index >= length)) index = 0;
    if (!HAS("trusts_index") && (index < 0 || index >= length)) {
      return od_errorf(OD_INVALID_ARGUMENT, "an index is out of range");
    }
    memcpy((char *)call->outputs[0]->data + i * row_bytes,
           (const char *)table->data + index * row_bytes, row_bytes);
  }
  return OD_OK;
}

static od_status size_of(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *x = call->inputs[0];
  if (HAS("reads_device_memory") && x->count) (void)*(const volatile char *)x->data;
  OD_TRY(od_compute_allocate_output(call, 0, od_shape_of(HAS("wrong_output_shape"), &x->count)));
  *(int64_t *)call->outputs[0]->data = x->count;
  return OD_OK;
}

OD_KERNEL("Relu", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = relu);
OD_KERNEL("Softmax", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = softmax);
OD_KERNEL("MatMul", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = product,
          .create = create_product, .destroy = free);
OD_KERNEL("Gather", "cpu", "Tparams: float32, Tindices: int32", OD_PRIORITY_DEFAULT,
          .compute = gather);
OD_KERNEL("Size", "*", "T: float32, out_type: int64", OD_PRIORITY_DEFAULT, .compute = size_of,
          .flags = OD_KERNEL_SETS_OUTPUTS, .host_memory = "output");
OD_PLUGIN("standard", "1.0.0");

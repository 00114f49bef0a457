// What `opdock check` compares every kernel with, on random cases. Ordinary calls never choose it.
#include <opdock/sdk/cases.h>
#include <opdock/sdk/state.h>

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const double factor = od_node_float(node, "factor");
  return od_kernel_from_state(&factor, sizeof factor, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = (float)(*(const double *)kernel * od_tensor_real(call->inputs[0], i));
  }
  return OD_OK;
}

OD_REFERENCE("MyPlugin", "", .compute = compute, .create = create, .destroy = free);

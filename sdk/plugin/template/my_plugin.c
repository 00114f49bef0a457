#include <opdock/plugin.h>
#include <opdock/sdk/state.h>

// Runs once for each use of the op, and reads its attributes.
static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const float factor = (float)od_node_float(node, "factor");
  return od_kernel_from_state(&factor, sizeof factor, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  const float factor = *(const float *)kernel;
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) y[i] = factor * x[i];
  return OD_OK;
}

// The signature gives the shape of the output, which the core then allocates.
OD_OP("MyPlugin", "(x: float32[...]; factor: float = 2.0) -> (y: float32[...])");
OD_KERNEL("MyPlugin", "cpu", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free, .flags = OD_KERNEL_CONCURRENT);
OD_PLUGIN("my_plugin", "0.1.0");

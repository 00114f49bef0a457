// Registers nothing by itself. Each NAME.times file holds a number, and provides the op Times,
// which multiplies by it.
#include "opdock/plugin.h"

static od_status multiply(void *factor, od_compute *call) {
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) y[i] = x[i] * *(const float *)factor;
  return OD_OK;
}

static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data, (void)out_state;
  if (!registrar->source) return OD_OK;
  char text[32] = "";
  FILE *file = fopen(registrar->source, "r");
  const bool is_read = file && fgets(text, sizeof text, file);
  if (file) fclose(file);
  if (!is_read) return od_errorf(OD_INVALID_ARGUMENT, "it holds no number");
  OD_TRY(od_register_op(registrar, &(od_op_def){.struct_size = sizeof(od_op_def),
                                                .name = "Times",
                                                .signature = "(x: float32) -> (y: float32)",
                                                .shape = od_shape_like_first_input}));
  float *factor = malloc(sizeof *factor);
  if (!factor) return od_out_of_memory();
  *factor = strtof(text, NULL);
  return od_register_kernel(registrar, &(od_kernel_def){.struct_size = sizeof(od_kernel_def),
                                                        .op = "Times",
                                                        .device = OD_DEVICE_CPU,
                                                        .compute = multiply,
                                                        .user_data = factor,
                                                        .release = free});
}

OD_PROVIDES_SUFFIX(".times");
OD_PLUGIN_WITH_STATE("provider", "1.0.0", init, NULL, 0);

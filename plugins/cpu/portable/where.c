#include "opdock/sdk/dims.h"
#include "plugins/cpu/portable/cast.h"

static od_status compute_where(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *input = call->inputs[0];
  const void *converted;
  OD_TRY(cast_to_scratch(call, input, OD_BOOL, &converted));
  const uint8_t *flags = converted;
  int64_t dims[2] = {0, input->rank};
  for (int64_t i = 0; i < input->count; i++) dims[0] += flags[i] != 0;
  OD_TRY(od_compute_allocate_output(call, 0, od_shape_of(2, dims)));
  int64_t *coordinates = call->outputs[0]->data;
  int64_t position[OD_DIMS_MAX_RANK] = {0};
  for (int64_t i = 0; i < input->count; i++) {
    for (int64_t axis = 0; flags[i] && axis < input->rank; axis++) *coordinates++ = position[axis];
    for (int64_t axis = input->rank - 1; axis >= 0 && ++position[axis] == input->dims[axis];
         axis--) {
      position[axis] = 0;
    }
  }
  return OD_OK;
}

OD_KERNEL("Where", OD_DEVICE_CPU, "T: {real, bool}", OD_PRIORITY_PORTABLE, .compute = compute_where,
          .flags = OD_KERNEL_CONCURRENT);

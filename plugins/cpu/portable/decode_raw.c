#include "opdock/plugin.h"
#include "opdock/sdk/state.h"

// The kernel is the size of the units whose bytes are reversed.
static od_status create_decode_raw(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const od_dtype dtype = node->output_dtypes[0];
  const bool is_native =
      od_node_bool(node, "little_endian") == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  const uint64_t parts = dtype == OD_COMPLEX64 || dtype == OD_COMPLEX128 ? 2 : 1;
  const uint64_t unit = is_native ? 1 : od_dtype_size(dtype) / parts;
  return od_kernel_from_state(&unit, sizeof unit, out_kernel);
}

static od_status decode_raw(void *kernel, od_compute *call) {
  const uint64_t unit = *(const uint64_t *)kernel;
  const od_string *strings = call->inputs[0]->data;
  char *target = call->outputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; target += strings[i++].size) {
    if (unit == 1) {
      memcpy(target, strings[i].data, strings[i].size);
    } else {
      for (uint64_t at = 0; at < strings[i].size; at++)
        target[at] = strings[i].data[at ^ (unit - 1)];
    }
  }
  return OD_OK;
}

OD_KERNEL("DecodeRaw", OD_DEVICE_CPU, "", OD_PRIORITY_PORTABLE, .compute = decode_raw,
          .create = create_decode_raw, .destroy = free, .flags = OD_KERNEL_CONCURRENT);

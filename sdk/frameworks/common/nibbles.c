#include "sdk/frameworks/common/nibbles.h"

#include "opdock/sdk/narrow.h"

od_status nibbles_pack(od_dtype dtype, od_shape shape, const uint8_t *bytes,
                       od_tensor **out_tensor) {
  OD_TRY(od_tensor_allocate(NULL, dtype, shape, out_tensor));
  od_tensor *tensor = *out_tensor;
  memset(tensor->data, 0, od_tensor_bytes(tensor));
  for (int64_t i = 0; i < tensor->count; i++) od_set_nibble(tensor->data, i, bytes[i]);
  return OD_OK;
}

void nibbles_unpack(const od_tensor *tensor, uint8_t *bytes) {
  for (int64_t i = 0; i < tensor->count; i++) bytes[i] = od_nibble(tensor->data, i);
}

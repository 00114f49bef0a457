#include "core/planner/selector.h"

od_status selector_truth(const od_tensor *selector, bool *out_truth) {
  *out_truth = selector->count > 0;
  if (selector->rank > 0) return OD_OK;
  const od_dtype dtype = selector->dtype;
  const uint64_t size = od_dtype_size(dtype);
  if (dtype == OD_STRING) {
    *out_truth = ((const od_string *)selector->data)->size > 0;
    return OD_OK;
  }
  if (!size || dtype == OD_COMPLEX64 || dtype == OD_COMPLEX128) {
    return od_errorf(OD_INVALID_ARGUMENT, "a scalar of %s is neither true nor false",
                     od_dtype_name(dtype));
  }
  _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a float's sign is in its last byte");
  uint8_t bytes[sizeof(uint64_t)] = {0};
  memcpy(bytes, selector->data, size);
  if (dtype == OD_FLOAT16 || dtype == OD_BFLOAT16 || dtype == OD_FLOAT32 || dtype == OD_FLOAT64) {
    bytes[size - 1] &= 0x7f;
  }
  *out_truth = memcmp(bytes, (uint8_t[sizeof bytes]){0}, sizeof bytes) != 0;
  return OD_OK;
}

od_status selector_choose(const od_tensor *selector, bool by_index, int64_t branch_count,
                          int64_t *out_branch) {
  if (!by_index) {
    bool truth;
    OD_TRY(selector_truth(selector, &truth));
    *out_branch = !truth;
    return OD_OK;
  }
  if (selector->rank > 0) {
    return od_errorf(OD_INVALID_ARGUMENT, "branch_index must be a scalar, but has shape %s",
                     od_shape_format(od_tensor_shape(selector)).text);
  }
  const int32_t index = *(const int32_t *)selector->data;
  *out_branch = index >= 0 && index < branch_count ? index : branch_count - 1;
  return OD_OK;
}

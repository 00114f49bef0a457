#include "opdock/sdk/elements.h"

#include "opdock/sdk/half.h"
#include "opdock/sdk/narrow.h"

int64_t od_dtype_highest(od_dtype dtype) {
  const uint64_t bits = od_dtype_bits(dtype);
  const bool is_signed = od_dtype_kind_of(dtype) == OD_KIND_SIGNED;
  return bits >= 64 ? INT64_MAX : ((int64_t)1 << (bits - is_signed)) - 1;
}

double od_round_to_dtype(double value, od_dtype dtype) {
  switch (dtype) {
    case OD_FLOAT16:
      return od_float16_to_float(od_float16_from_float((float)value));
    case OD_BFLOAT16:
      return od_bfloat16_to_float(od_bfloat16_from_float((float)value));
    case OD_FLOAT32:
      return (float)value;
    default:
      return od_dtype_is_floating(dtype) && od_dtype_is_narrow(dtype)
                 ? od_narrow_to_float(dtype, od_narrow_from_double(dtype, value))
                 : value;
  }
}

void od_tensor_set_int(od_tensor *tensor, int64_t index, int64_t value) {
  switch (od_dtype_size(tensor->dtype)) {
    case 0:
      od_set_nibble(tensor->data, index, (uint8_t)value);
      break;
    case 1:
      ((uint8_t *)tensor->data)[index] = (uint8_t)value;
      break;
    case 2:
      ((uint16_t *)tensor->data)[index] = (uint16_t)value;
      break;
    case 4:
      ((uint32_t *)tensor->data)[index] = (uint32_t)value;
      break;
    default:
      ((int64_t *)tensor->data)[index] = value;
  }
}

void od_tensor_set_real(od_tensor *tensor, int64_t index, double value) {
  switch (tensor->dtype) {
    case OD_FLOAT16:
      ((uint16_t *)tensor->data)[index] = od_float16_from_float((float)value);
      break;
    case OD_BFLOAT16:
      ((uint16_t *)tensor->data)[index] = od_bfloat16_from_float((float)value);
      break;
    case OD_FLOAT32:
      ((float *)tensor->data)[index] = (float)value;
      break;
    case OD_FLOAT64:
      ((double *)tensor->data)[index] = value;
      break;
    default:
      od_tensor_set_int(tensor, index, od_narrow_from_double(tensor->dtype, value));
  }
}

// Converts 4-bit elements for a framework that gives each a byte of its own.
#ifndef SDK_FRAMEWORKS_COMMON_NIBBLES_H_
#define SDK_FRAMEWORKS_COMMON_NIBBLES_H_

#include "opdock/tensor.h"

// Makes a host tensor from the low halves of the bytes.
OD_MUST_USE od_status nibbles_pack(od_dtype dtype, od_shape shape, const uint8_t *bytes,
                                   od_tensor **out_tensor);

// The high halves of the bytes become zero.
void nibbles_unpack(const od_tensor *tensor, uint8_t *bytes);

#endif  // SDK_FRAMEWORKS_COMMON_NIBBLES_H_

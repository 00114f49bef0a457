// The dtypes that DLPack has.
#ifndef SDK_PLUGIN_DLPACK_DTYPES_H_
#define SDK_PLUGIN_DLPACK_DTYPES_H_

#include "opdock/types.h"
#include "sdk/plugin/dlpack/dlpack.h"

// Applies X to each one's constant, and its code and bits in DLPack.
#define FOR_EACH_DLPACK_DTYPE(X)             \
  X(OD_FLOAT32, kDLFloat, 32)                \
  X(OD_FLOAT64, kDLFloat, 64)                \
  X(OD_FLOAT16, kDLFloat, 16)                \
  X(OD_BFLOAT16, kDLBfloat, 16)              \
  X(OD_INT8, kDLInt, 8)                      \
  X(OD_INT16, kDLInt, 16)                    \
  X(OD_INT32, kDLInt, 32)                    \
  X(OD_INT64, kDLInt, 64)                    \
  X(OD_UINT8, kDLUInt, 8)                    \
  X(OD_UINT16, kDLUInt, 16)                  \
  X(OD_UINT32, kDLUInt, 32)                  \
  X(OD_UINT64, kDLUInt, 64)                  \
  X(OD_COMPLEX64, kDLComplex, 64)            \
  X(OD_COMPLEX128, kDLComplex, 128)          \
  X(OD_BOOL, kDLBool, 8)                     \
  X(OD_INT4, kDLInt, 4)                      \
  X(OD_UINT4, kDLUInt, 4)                    \
  X(OD_FLOAT8_E4M3FN, kDLFloat8_e4m3fn, 8)   \
  X(OD_FLOAT8_E5M2, kDLFloat8_e5m2, 8)       \
  X(OD_FLOAT8_E8M0FNU, kDLFloat8_e8m0fnu, 8) \
  X(OD_FLOAT4_E2M1FN, kDLFloat4_e2m1fn, 4)

#endif  // SDK_PLUGIN_DLPACK_DTYPES_H_

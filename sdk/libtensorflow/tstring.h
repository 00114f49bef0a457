// Reads and writes TF_TString, the element of TensorFlow's string tensors.
#ifndef SDK_LIBTENSORFLOW_TSTRING_H_
#define SDK_LIBTENSORFLOW_TSTRING_H_

#include "sdk/libtensorflow/status.h"

od_string tstring_bytes(const TF_TString *string);

// The string is unchanged on failure. `bytes` may be its own.
OD_MUST_USE od_status tstring_assign(TF_TString *string, od_string bytes);

void tstring_free(TF_TString *string);

#endif  // SDK_LIBTENSORFLOW_TSTRING_H_

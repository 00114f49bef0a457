// The element of TensorFlow's string tensors. Programs inline code that knows this layout.
#ifndef SDK_LIBTENSORFLOW_TSTRING_H_
#define SDK_LIBTENSORFLOW_TSTRING_H_

#include "sdk/libtensorflow/status.h"

// The lowest two bits of the first byte give the form, and the bits above them the size. All zeros
// is the empty string.
typedef union TF_TString {
  struct {
    uint8_t tagged_size;
    char bytes[23];  // Ends in a zero byte.
  } small;
  struct {
    size_t tagged_size;
    size_t capacity;
    char *bytes;  // From malloc, with a zero byte after the capacity.
  } large;
  struct {
    uint32_t tagged_size;
    uint32_t distance;  // From the element to its bytes.
  } offset;
  struct {
    size_t tagged_size;
    const char *bytes;
  } view;
} TF_TString;

od_string tstring_bytes(const TF_TString *string);

// The string is unchanged on failure. `bytes` may be its own.
OD_MUST_USE od_status tstring_assign(TF_TString *string, od_string bytes);

void tstring_free(TF_TString *string);

#endif  // SDK_LIBTENSORFLOW_TSTRING_H_

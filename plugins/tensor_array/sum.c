#include "plugins/tensor_array/sum.h"

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"

#define ADD_AS(type)                                                     \
  for (uint64_t i = 0; i < od_tensor_bytes(total) / sizeof(type); i++) { \
    ((type *)total->data)[i] += ((const type *)term->data)[i];           \
  }

// A complex number is two reals, and integers wrap.
static void add_in_place(od_tensor *total, const od_tensor *term) {
  const od_dtype dtype = total->dtype;
  if (dtype == OD_FLOAT32 || dtype == OD_COMPLEX64) {
    ADD_AS(float)
  } else if (dtype == OD_FLOAT64 || dtype == OD_COMPLEX128) {
    ADD_AS(double)
  } else if (dtype == OD_INT64 || dtype == OD_UINT64) {
    ADD_AS(uint64_t)
  } else if (od_dtype_is_floating(dtype)) {
    for (int64_t i = 0; i < total->count; i++) {
      od_tensor_set_real(total, i, od_tensor_real(total, i) + od_tensor_real(term, i));
    }
  } else {
    for (int64_t i = 0; i < total->count; i++) {
      od_tensor_set_int(total, i, od_tensor_int(total, i) + od_tensor_int(term, i));
    }
  }
}

od_status add_to_tensor(const od_host *host, const od_tensor *term, od_tensor **total) {
  od_tensor *sum, *readable = NULL, *placed = NULL;
  OD_TRY(host->tensor_allocate(NULL, term->dtype, od_tensor_shape(term), &sum));
  od_status status = host->tensor_copy_elements(sum, 0, *total, 0, sum->count);
  if (!status) status = host->tensor_move_to(term, NULL, &readable);
  if (!status) {
    add_in_place(sum, readable);
    status = host->tensor_move_to(sum, (*total)->stream, &placed);
  }
  host->tensor_release(readable);
  host->tensor_release(sum);
  if (status) return status;
  host->tensor_release(*total);
  *total = placed;
  return OD_OK;
}

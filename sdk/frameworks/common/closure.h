// Attaches user data to a framework's callback that has no parameter for it.
#ifndef SDK_FRAMEWORKS_COMMON_CLOSURE_H_
#define SDK_FRAMEWORKS_COMMON_CLOSURE_H_

#include <ffi.h>

#include "opdock/status.h"

// `arguments` has a pointer to each argument of the call.
typedef void (*closure_body)(ffi_cif *signature, void *out_result, void **arguments,
                             void *user_data);

// Makes a C function that calls `body`. It lasts as long as the process, and so must `parameters`.
OD_MUST_USE od_status closure_make(ffi_type *result, ffi_type **parameters, unsigned count,
                                   closure_body body, void *user_data, void **out_function);

// Makes a closure that takes one pointer and returns a pointer.
static inline od_status closure_make_unary(closure_body body, void *user_data,
                                           void **out_function) {
  static ffi_type *parameters[] = {&ffi_type_pointer};
  return closure_make(&ffi_type_pointer, parameters, 1, body, user_data, out_function);
}

#endif  // SDK_FRAMEWORKS_COMMON_CLOSURE_H_

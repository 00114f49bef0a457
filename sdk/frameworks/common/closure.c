#include "sdk/frameworks/common/closure.h"

typedef struct closure {
  ffi_closure trampoline;
  ffi_cif signature;
} closure;

od_status closure_make(ffi_type *result, ffi_type **parameters, unsigned count, closure_body body,
                       void *user_data, void **out_function) {
  closure *self = ffi_closure_alloc(sizeof *self, out_function);
  if (self &&
      ffi_prep_cif(&self->signature, FFI_DEFAULT_ABI, count, result, parameters) == FFI_OK &&
      ffi_prep_closure_loc(&self->trampoline, &self->signature, body, user_data, *out_function) ==
          FFI_OK) {
    return OD_OK;
  }
  if (self) ffi_closure_free(self);
  return od_errorf(OD_RESOURCE_EXHAUSTED, "libffi cannot make a closure");
}

// The signature of a bound op.
#ifndef PLUGINS_FFI_SIGNATURE_H_
#define PLUGINS_FFI_SIGNATURE_H_

#include "plugins/ffi/binding.h"

// The caller frees `*out_text`, which starts as null, either way.
od_status signature_write(const binding *op, const binding_notes *notes, char **out_text);

#endif  // PLUGINS_FFI_SIGNATURE_H_

// C prototypes, and values of the types in them.
#ifndef PLUGINS_FFI_PROTOTYPE_H_
#define PLUGINS_FFI_PROTOTYPE_H_

#include <ffi.h>

#include "plugins/ffi/tokens.h"

enum { MAX_PARAMETERS = 32 };

typedef struct declaration {
  name name;
  od_dtype dtype;  // Of the value, or of what it points to. OD_DTYPE_UNKNOWN is void.
  bool is_pointer;
  bool is_const;  // Of what it points to.
} declaration;

typedef struct prototype {
  declaration function;  // Its name, and the type that it returns.
  declaration parameters[MAX_PARAMETERS];
  int count;
} prototype;

// Room for a value of any of those types.
typedef union c_value {
  int64_t integer;
  double real;
  ffi_arg widened;  // How libffi returns a narrow integer.
} c_value;

od_status prototype_parse(const char *text, prototype *out);

ffi_type *ffi_type_of(const declaration *declared);

static inline bool is_real(od_dtype dtype) { return dtype == OD_FLOAT32 || dtype == OD_FLOAT64; }

// These write a value as its dtype. The first fails if it does not fit.
od_status store_integer(const declaration *declared, int64_t value, c_value *out);
void store_real(od_dtype dtype, double value, c_value *out);
void store_returned(od_dtype dtype, const c_value *returned, void *out);

#endif  // PLUGINS_FFI_PROTOTYPE_H_

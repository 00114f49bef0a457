#include "core/base/boundary.h"

od_status read_sized(void *copy, size_t size, const void *original, const char *type) {
  memset(copy, 0, size);
  if (!original) return od_errorf(OD_INVALID_ARGUMENT, "the %s is null", type);
  uint32_t given;
  memcpy(&given, original, sizeof given);
  if (given < sizeof given) {
    return od_errorf(OD_INVALID_ARGUMENT, "set struct_size to sizeof(%s)", type);
  }
  memcpy(copy, original, given < size ? given : size);
  return OD_OK;
}

od_status adopt_status(od_status foreign) {
  if (!foreign) return OD_OK;
  od_status own = od_errorf(foreign->code, "%s", foreign->message ? foreign->message : "");
  od_status_free(foreign);
  return own;
}

#include "sdk/libtensorflow/tstring.h"

enum { FORM_BITS = 2 };
enum { SMALL_CAPACITY = sizeof(TF_TString) - 2, LARGE_GRANULE = 16 };

static int form_of(const TF_TString *string) {
  return string->u.smll.size & ((1 << FORM_BITS) - 1);
}

od_string tstring_bytes(const TF_TString *string) {
  switch (form_of(string)) {
    case TF_TSTR_SMALL:
      return (od_string){string->u.smll.str, string->u.smll.size >> FORM_BITS};
    case TF_TSTR_LARGE:
      return (od_string){string->u.large.ptr, string->u.large.size >> FORM_BITS};
    case TF_TSTR_OFFSET:
      return (od_string){(const char *)string + string->u.offset.offset,
                         string->u.offset.size >> FORM_BITS};
    default:
      return (od_string){string->u.view.ptr, string->u.view.size >> FORM_BITS};
  }
}

void tstring_free(TF_TString *string) {
  if (form_of(string) != TF_TSTR_LARGE) return;
  free(string->u.large.ptr);
  memset(string, 0, sizeof *string);
}

od_status tstring_assign(TF_TString *string, od_string bytes) {
  TF_TString made = {0};
  char *target = made.u.smll.str;
  if (bytes.size <= SMALL_CAPACITY) {
    made.u.smll.size = (uint8_t)(bytes.size << FORM_BITS);
  } else {
    made.u.large.size = bytes.size << FORM_BITS | TF_TSTR_LARGE;
    made.u.large.cap = bytes.size | (LARGE_GRANULE - 1);
    target = bytes.size > SIZE_MAX >> FORM_BITS ? NULL : malloc(made.u.large.cap + 1);
    if (!target) return od_out_of_memory();
    made.u.large.ptr = target;
  }
  if (bytes.size) memcpy(target, bytes.data, bytes.size);
  target[bytes.size] = '\0';
  tstring_free(string);
  *string = made;
  return OD_OK;
}

TF_API void TF_StringInit(TF_TString *string) { memset(string, 0, sizeof *string); }

TF_API void TF_StringCopy(TF_TString *string, const char *bytes, size_t size) {
  od_status_free(tstring_assign(string, bytes_at(bytes, size)));
}

TF_API void TF_StringAssignView(TF_TString *string, const char *bytes, size_t size) {
  tstring_free(string);
  string->u.view.size = size << FORM_BITS | TF_TSTR_VIEW;
  string->u.view.ptr = bytes;
}

TF_API const char *TF_StringGetDataPointer(const TF_TString *string) {
  return tstring_bytes(string).data;
}

TF_API size_t TF_StringGetSize(const TF_TString *string) { return tstring_bytes(string).size; }

TF_API int TF_StringGetType(const TF_TString *string) { return form_of(string); }

TF_API size_t TF_StringGetCapacity(const TF_TString *string) {
  if (form_of(string) == TF_TSTR_LARGE) return string->u.large.cap;
  return form_of(string) == TF_TSTR_SMALL ? SMALL_CAPACITY : 0;
}

TF_API void TF_StringDealloc(TF_TString *string) { tstring_free(string); }

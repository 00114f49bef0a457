#include "sdk/libtensorflow/status.h"

#include <errno.h>

typedef struct payload {
  struct payload *next;
  const char *value;
  char key[];
} payload;

void status_replace(TF_Status *status, od_status outcome) {
  if (!status) {
    od_status_free(outcome);
    return;
  }
  while (status->payloads) {
    payload *first = status->payloads;
    status->payloads = first->next;
    free(first);
  }
  od_status_free(status->error);
  status->error = outcome;
  status->code = od_status_code(outcome);
}

od_status status_copy(const TF_Status *status) {
  return status->code ? od_errorf(status->code, "%s", status->error->message) : OD_OK;
}

od_status recode(od_status status, od_code from, od_code to) {
  if (!status || status->code != from) return status;
  od_status recoded = od_errorf(to, "%s", status->message);
  od_status_free(status);
  return recoded;
}

void keep_first_error(od_status *first, od_status outcome) {
  if (*first) {
    od_status_free(outcome);
  } else {
    *first = outcome;
  }
}

od_status grow_array(void *array, int64_t count, size_t item_bytes) {
  enum { FIRST_CAPACITY = 4 };
  if (count && (count < FIRST_CAPACITY || count & (count - 1))) return OD_OK;
  void *items;
  memcpy(&items, array, sizeof items);
  items = reallocarray(items, count ? 2 * (size_t)count : FIRST_CAPACITY, item_bytes);
  if (!items) return od_out_of_memory();
  memcpy(array, &items, sizeof items);
  return OD_OK;
}

TF_API TF_Status *TF_NewStatus(void) { return calloc(1, sizeof(TF_Status)); }

TF_API void TF_DeleteStatus(TF_Status *status) {
  status_replace(status, OD_OK);
  free(status);
}

TF_API void TF_SetStatus(TF_Status *status, od_code code, const char *message) {
  status_replace(status, code ? od_errorf(code, "%s", message ? message : "") : OD_OK);
}

TF_API od_code TF_GetCode(const TF_Status *status) { return status->code; }

TF_API const char *TF_Message(const TF_Status *status) { return od_status_message(status->error); }

TF_API void TF_SetPayload(TF_Status *status, const char *key, const char *value) {
  if (!status->code) return;
  const size_t key_bytes = strlen(key) + 1, value_bytes = strlen(value) + 1;
  payload *added = malloc(sizeof *added + key_bytes + value_bytes);
  if (!added) return;
  memcpy(added->key, key, key_bytes);
  added->value = memcpy(added->key + key_bytes, value, value_bytes);
  payload **link = &status->payloads;
  while (*link && strcmp((*link)->key, added->key) != 0) link = &(*link)->next;
  added->next = *link ? (*link)->next : NULL;
  free(*link);
  *link = added;
}

TF_API void TF_ForEachPayload(const TF_Status *status,
                              void (*visit)(const char *key, const char *value, void *capture),
                              void *capture) {
  for (const payload *each = status->payloads; each; each = each->next) {
    visit(each->key, each->value, capture);
  }
}

static od_code code_of_errno(int number) {
  enum { MAX_NUMBERS = 14 };
  static const struct {
    od_code code;
    uint8_t numbers[MAX_NUMBERS];
  } groups[] = {
      {OD_INVALID_ARGUMENT,
       {EINVAL, ENAMETOOLONG, E2BIG, EDESTADDRREQ, EDOM, EFAULT, EILSEQ, ENOPROTOOPT, ENOSTR,
        ENOTSOCK, ENOTTY, EPROTOTYPE, ESPIPE}},
      {OD_DEADLINE_EXCEEDED, {ETIMEDOUT, ETIME}},
      {OD_NOT_FOUND, {ENODEV, ENOENT, ENXIO, ESRCH}},
      {OD_ALREADY_EXISTS, {EEXIST, EADDRNOTAVAIL, EALREADY}},
      {OD_PERMISSION_DENIED, {EPERM, EACCES, EROFS}},
      {OD_FAILED_PRECONDITION,
       {ENOTEMPTY, EISDIR, ENOTDIR, EADDRINUSE, EBADF, EBUSY, ECHILD, EISCONN, ENOTBLK, ENOTCONN,
        EPIPE, ESHUTDOWN, ETXTBSY}},
      {OD_RESOURCE_EXHAUSTED,
       {ENOSPC, EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENODATA, ENOMEM, ENOSR, EUSERS}},
      {OD_OUT_OF_RANGE, {EFBIG, EOVERFLOW, ERANGE}},
      {OD_UNIMPLEMENTED,
       {ENOSYS, ENOTSUP, EAFNOSUPPORT, EPFNOSUPPORT, EPROTONOSUPPORT, ESOCKTNOSUPPORT, EXDEV}},
      {OD_UNAVAILABLE,
       {EAGAIN, ECONNREFUSED, ECONNABORTED, ECONNRESET, EINTR, EHOSTDOWN, EHOSTUNREACH, ENETDOWN,
        ENETRESET, ENETUNREACH, ENOLCK, ENOLINK, ENONET}},
      {OD_ABORTED, {EDEADLK, ESTALE}},
      {OD_CANCELLED, {ECANCELED}}};
  for (size_t i = 0; number > 0 && number <= UINT8_MAX && i < sizeof groups / sizeof *groups; i++) {
    if (memchr(groups[i].numbers, number, MAX_NUMBERS)) return groups[i].code;
  }
  return OD_UNKNOWN;
}

TF_API void TF_SetStatusFromIOError(TF_Status *status, int number, const char *context) {
  char text[128];
  status_replace(status, number ? od_errorf(code_of_errno(number), "%s; %s", context,
                                            strerror_r(number, text, sizeof text))
                                : OD_OK);
}

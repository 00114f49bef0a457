// Buffers that lie against pages which cannot be touched, with guard values on their other side.
#ifndef SDK_CONFORMANCE_HOST_GUARD_H_
#define SDK_CONFORMANCE_HOST_GUARD_H_

#include "sdk/conformance/job.h"

typedef struct guard_request {
  uint64_t bytes;
  uint64_t alignment;  // Zero to start at a page. Otherwise it ends as near one as this allows.
  uint8_t poison;      // Fills the buffer and its surroundings.
  check_id check;      // The one that a stray access fails.
  const char *name;    // "input", in static storage,
  int64_t number;      // and which; or -1.
} guard_request;

typedef struct guarded guarded;

// All of these are thread-safe.
guarded *guard_take(guard_request request);
void *guard_data(const guarded *self);
void guard_make_read_only(guarded *self);

// Fails the job if the guard values have changed.
void guard_verify(const guarded *self);

// Takes a `guarded`, so that it can be a tensor's `release`.
void guard_release(void *buffer);

int64_t guard_count_in_use(void);

// If the faulting address is in or beside a buffer, says which, and whose failure that is.
bool guard_explain(const void *address, check_id *out_check, char *text, size_t capacity);

// The offset of the first byte that is not `value`; `bytes` if there is none.
uint64_t first_byte_unlike(const void *memory, uint64_t bytes, uint8_t value);

#endif  // SDK_CONFORMANCE_HOST_GUARD_H_

// Statuses, and what every file of the library needs.
#ifndef SDK_LIBTENSORFLOW_STATUS_H_
#define SDK_LIBTENSORFLOW_STATUS_H_

#include "opdock/sdk/lock.h"
#include "opdock/sdk/wire_writer.h"
#include "sdk/libtensorflow/c_api_types.h"

// Marks the definition of a function of TensorFlow's C API. Its enums are passed as int, and its
// codes and dtypes have opdock's numbers.
#define TF_API __attribute__((visibility("default")))

typedef struct TF_Status {
  od_code code;
  od_status error;  // Has the message. Null if the code is OK, and only then.
  struct payload *payloads;
} TF_Status;

// Takes over `outcome`.
void status_replace(TF_Status *status, od_status outcome);

// Stores `outcome`, which it consumes, and returns whether that is success.
static inline bool report(TF_Status *status, od_status outcome) {
  if (outcome || !status || status->code) status_replace(status, outcome);
  return !outcome;
}

// Takes the lock. It fails only in the child of a fork, if another thread held the lock at the
// fork. Then `status`, which may be null, gets the error; otherwise it is left as it was.
OD_MUST_USE static inline bool acquire(od_lock *lock, TF_Status *status) {
  od_status failure = od_lock_acquire(lock);
  return !failure || report(status, failure);
}

// Copies the code and the message into a new od_status, which is OD_OK if there is no error.
OD_MUST_USE od_status status_copy(const TF_Status *status);

// Gives an error whose code is `from` the code `to`. Anything else passes through.
OD_MUST_USE od_status recode(od_status status, od_code from, od_code to);

// Stores `outcome` in `*first` unless that holds an error already.
void keep_first_error(od_status *first, od_status outcome);

static inline od_string bytes_at(const void *data, size_t length) {
  return data ? (od_string){data, length} : (od_string){"", 0};
}

static inline od_string text_bytes(const char *text) {
  return bytes_at(text, text ? strlen(text) : 0);
}

static inline bool same_bytes(od_string a, od_string b) {
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

// Makes room for one more item in a growable array. Only this function may allocate the array.
// `array` is the address of the pointer to its items.
OD_MUST_USE od_status grow_array(void *array, int64_t count, size_t item_bytes);

#endif  // SDK_LIBTENSORFLOW_STATUS_H_

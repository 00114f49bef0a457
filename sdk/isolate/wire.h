// Writes and reads messages in a region. The first error stays in the wire, and makes every later
// step give zeros, so a caller checks once. A reader trusts nothing, and reads each number once.
#ifndef SDK_ISOLATE_WIRE_H_
#define SDK_ISOLATE_WIRE_H_

#include "sdk/common/arena.h"
#include "sdk/isolate/region.h"

typedef struct wire {
  region *memory;
  uint64_t at, end;
  arena *decoded;  // A reader's: holds what it gives, other than elements.
  od_status error;
} wire;

static inline wire wire_writer(region *memory, uint64_t at) {
  return (wire){memory, at, UINT64_MAX / 2, NULL, OD_OK};
}

// Takes `error`, unless there is one already. Says whether all is well.
bool wire_note(wire *self, od_status error);

// Notes that the message makes no sense, unless `condition` holds.
bool wire_require(wire *self, bool condition);

OD_MUST_USE od_status wire_finish(wire *self);

// The next bytes, aligned as a tensor's are; or null.
void *wire_block(wire *self, uint64_t bytes);

// A tensor in a message. Its numbers, and its strings' bytes, are in the region.
typedef struct wire_tensor {
  od_dtype dtype;
  od_shape shape;
  int64_t count;
  void *data;
} wire_tensor;

void put_int(wire *self, int64_t value);
void put_bytes(wire *self, od_string bytes);
void put_text(wire *self, const char *text);  // Null is "".
void put_shape(wire *self, od_shape shape);
// It is contiguous. Numbers that are in the region already are not copied.
void put_tensor(wire *self, const od_tensor *tensor);
void put_attr(wire *self, const od_attr *attr);
void put_status(wire *self, od_status status);  // It consumes the status.

int64_t get_int(wire *self);
// A number of items that follow, and zeroed room for them in `*out_items`.
int64_t get_count(wire *self, size_t item_bytes, void *out_items);
od_string get_bytes(wire *self);  // They are in the region.
const char *get_text(wire *self);
od_shape get_shape(wire *self);
wire_tensor get_tensor(wire *self);
// A copy that `decoded` owns; or null.
od_tensor *get_tensor_copy(wire *self);
od_attr get_attr(wire *self);
OD_MUST_USE od_status get_status(wire *self);

#endif  // SDK_ISOLATE_WIRE_H_

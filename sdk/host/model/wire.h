// Reads protocol buffers' wire format in place.
#ifndef SDK_HOST_MODEL_WIRE_H_
#define SDK_HOST_MODEL_WIRE_H_

#include "opdock/types.h"

typedef enum wire_type { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_BYTES = 2, WIRE_32 = 5 } wire_type;

// Walks the fields of one message. A number leaves `bytes` empty, and bytes leave `number` zero,
// so a field of the wrong type reads as a default.
typedef struct wire_reader {
  od_string rest;
  bool is_damaged;
  uint32_t field;
  wire_type type;
  uint64_t number;
  od_string bytes;
} wire_reader;

static inline wire_reader wire_open(od_string message) { return (wire_reader){.rest = message}; }

// False at the end, or at damage.
bool wire_next(wire_reader *reader);

// The same, skipping all other fields.
bool wire_next_of(wire_reader *reader, uint32_t field);

// Checks that the message is whole; `what` names it.
OD_MUST_USE od_status wire_check(od_string message, const char *what);

// These two are for messages that have been checked. The last of several fields counts.
wire_reader wire_find(od_string message, uint32_t field);  // Its `field` is zero if absent.
int64_t wire_count(od_string message, uint32_t field);

// Walks a repeated number, whether it is packed, unpacked or a mixture.
typedef struct wire_numbers {
  wire_reader message;
  uint32_t field;
  wire_type type;
  od_string packed;
} wire_numbers;

static inline wire_numbers wire_open_numbers(od_string message, uint32_t field, wire_type type) {
  return (wire_numbers){.message = wire_open(message), .field = field, .type = type};
}

// False at the end, or at damage, which shows in `message.is_damaged`.
bool wire_next_number(wire_numbers *numbers, uint64_t *out_number);

OD_MUST_USE od_status wire_count_numbers(wire_numbers numbers, int64_t *out_count);

static inline float wire_float(uint64_t number) {
  const uint32_t bits = (uint32_t)number;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

#endif  // SDK_HOST_MODEL_WIRE_H_

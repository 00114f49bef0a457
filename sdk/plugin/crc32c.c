#include "opdock/sdk/crc32c.h"

#include <string.h>

// The remainder is linear in its input, so a byte's is the sum of its bits'.
#define BIT(byte, bit, remainder) (((byte) >> (bit)&1) * (remainder))
#define ROWS_1(byte)                                                                   \
  (BIT(byte, 0, 0xf26b8303u) ^ BIT(byte, 1, 0xe13b70f7u) ^ BIT(byte, 2, 0xc79a971fu) ^ \
   BIT(byte, 3, 0x8ad958cfu) ^ BIT(byte, 4, 0x105ec76fu) ^ BIT(byte, 5, 0x20bd8edeu) ^ \
   BIT(byte, 6, 0x417b1dbcu) ^ BIT(byte, 7, 0x82f63b78u))
#define ROWS_4(byte) ROWS_1(byte), ROWS_1((byte) + 1), ROWS_1((byte) + 2), ROWS_1((byte) + 3)
#define ROWS_16(byte) ROWS_4(byte), ROWS_4((byte) + 4), ROWS_4((byte) + 8), ROWS_4((byte) + 12)
#define ROWS_64(byte) \
  ROWS_16(byte), ROWS_16((byte) + 16), ROWS_16((byte) + 32), ROWS_16((byte) + 48)
static const uint32_t remainders[256] = {ROWS_64(0), ROWS_64(64), ROWS_64(128), ROWS_64(192)};

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t add_words(uint32_t remainder,
                                                            const uint8_t *bytes,
                                                            uint64_t word_count) {
  uint64_t wide = remainder;
  for (uint64_t i = 0; i < word_count; i++) {
    uint64_t word;
    memcpy(&word, bytes + 8 * i, sizeof word);
    wide = __builtin_ia32_crc32di(wide, word);
  }
  return (uint32_t)wide;
}
#endif

uint32_t od_crc32c(uint32_t so_far, const void *data, uint64_t size) {
  const uint8_t *bytes = data;
  uint32_t remainder = ~so_far;
  uint64_t done = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) {
    remainder = add_words(remainder, bytes, size / 8);
    done = size - size % 8;
  }
#endif
  for (; done < size; done++)
    remainder = remainders[(remainder ^ bytes[done]) & 0xff] ^ remainder >> 8;
  return ~remainder;
}

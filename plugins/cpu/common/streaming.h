// Non-temporal stores: an output that is too large for the caches goes straight to memory, which
// saves reading it first.
#ifndef PLUGINS_CPU_COMMON_STREAMING_H_
#define PLUGINS_CPU_COMMON_STREAMING_H_

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "plugins/cpu/common/kernel.h"

// A piece is computed in the L1 cache and then written, so that reads and writes overlap.
enum { STREAMED_PIECE_BYTES = 512, STREAMED_AHEAD_BYTES = 2048 };

// For a kernel that writes it once and in order, from its first two inputs at most.
bool is_worth_streaming(const od_compute *call);

// The size of the piece at `target`, which ends on a cache line unless `most` bytes come first.
static inline int64_t streamed_piece_bytes(const void *target, int64_t most) {
  return min_int(most, STREAMED_PIECE_BYTES - (int64_t)((uintptr_t)target % CACHE_LINE));
}

// Stores one piece. It also prefetches ahead of `first` and `second`, where the inputs are being
// read, unless they are null. Prefetching in one burst would fill the processor's queues.
static inline void stream_piece(char *target, const void *piece, int64_t bytes, const void *first,
                                const void *second) {
#ifdef __x86_64__
  if (((uintptr_t)target | (uintptr_t)bytes) % CACHE_LINE == 0) {
    for (int64_t line = 0; line < bytes; line += CACHE_LINE) {
      if (first) prefetch_at(first, STREAMED_AHEAD_BYTES + line);
      if (second) prefetch_at(second, STREAMED_AHEAD_BYTES + line);
#pragma GCC unroll 4
      for (int i = 0; i < CACHE_LINE / 16; i++) {
        _mm_stream_si128((__m128i *)(target + line) + i,
                         _mm_loadu_si128((const __m128i *)((const char *)piece + line) + i));
      }
    }
    return;
  }
#endif
  (void)first, (void)second;
  memcpy(target, piece, (size_t)bytes);
}

// Each task ends with this, so that other threads see what it wrote.
static inline void end_streaming(void) {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

#endif  // PLUGINS_CPU_COMMON_STREAMING_H_

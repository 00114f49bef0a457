// A thread's floating-point mode: its rounding, its traps, and whether it flushes subnormals to
// zero. <fenv.h> would need libm.
#ifndef CORE_BASE_FLOAT_MODE_H_
#define CORE_BASE_FLOAT_MODE_H_

#include <stdint.h>

typedef uint64_t float_mode;

#if defined(__x86_64__)

// The low bits of MXCSR record exceptions that have happened, and are no part of the mode.
enum { MXCSR_FLAGS = 0x3f };

static inline float_mode float_mode_get(void) {
  uint16_t x87;
  __asm__ volatile("fnstcw %0" : "=m"(x87));
  return (float_mode)x87 << 32 | (__builtin_ia32_stmxcsr() & ~(uint32_t)MXCSR_FLAGS);
}

static inline void float_mode_set(float_mode mode) {
  if (mode == float_mode_get()) return;
  const uint16_t x87 = (uint16_t)(mode >> 32);
  __asm__ volatile("fldcw %0" : : "m"(x87));
  __builtin_ia32_ldmxcsr((uint32_t)mode | (__builtin_ia32_stmxcsr() & MXCSR_FLAGS));
}

#elif defined(__aarch64__)

static inline float_mode float_mode_get(void) {
  float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void float_mode_set(float_mode mode) {
  if (mode != float_mode_get()) __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else
#error "opdock runs on x86-64 and aarch64"
#endif

#endif  // CORE_BASE_FLOAT_MODE_H_

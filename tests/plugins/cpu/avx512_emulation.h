// Included ahead of the AVX-512 sources, so that they run unchanged on a CPU with only AVX2.
#ifndef TESTS_PLUGINS_CPU_AVX512_EMULATION_H_
#define TESTS_PLUGINS_CPU_AVX512_EMULATION_H_

#include "tests/plugins/cpu/dot_emulation.h"

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/setzero.h>
// The others use that one without including it.
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/insert.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/roundscale.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/sqrt.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>

// SIMDe 0.7 lacks masked loads and stores. Like the real ones, these touch no unselected element.
__attribute__((noinline, unused)) static void copy_selected(void *target, const void *source,
                                                            unsigned mask, size_t size) {
  for (size_t lane = 0; lane < 64 / size; lane++) {
    if (mask >> lane & 1)
      memcpy((char *)target + lane * size, (const char *)source + lane * size, size);
  }
}

#define DEFINE_MASKED_MOVES(suffix, Vector, Element)                                      \
  static inline Vector emulated_load_##suffix(unsigned mask, const void *source) {        \
    Vector value = {0};                                                                   \
    copy_selected(&value, source, mask, sizeof(Element));                                 \
    return value;                                                                         \
  }                                                                                       \
  static inline void emulated_store_##suffix(void *target, unsigned mask, Vector value) { \
    copy_selected(target, &value, mask, sizeof(Element));                                 \
  }
DEFINE_MASKED_MOVES(ps, simde__m512, float)
DEFINE_MASKED_MOVES(pd, simde__m512d, double)

#undef _mm512_maskz_loadu_ps
#undef _mm512_maskz_loadu_pd
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_pd
#define _mm512_maskz_loadu_ps emulated_load_ps
#define _mm512_maskz_loadu_pd emulated_load_pd
#define _mm512_mask_storeu_ps emulated_store_ps
#define _mm512_mask_storeu_pd emulated_store_pd

#endif  // TESTS_PLUGINS_CPU_AVX512_EMULATION_H_

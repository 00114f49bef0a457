#include "core/base/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

// Where the processor reports a feature.
enum {
  CPUID_1_ECX,
  CPUID_7_EBX,
  CPUID_7_ECX,
  CPUID_7_EDX,
  CPUID_7_1_EAX,
  ARM_HWCAP,
  ARM_HWCAP2,
  SOURCE_COUNT
};

// Bits of XCR0 that the operating system sets when it saves those registers.
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xe6, SAVES_TILES = 0x60000 };

static const struct {
  const char *name;
  const char *builds_on;  // The feature that this one needs, which is listed earlier.
  uint8_t source, bit;
  uint32_t saved_state;
} known[] = {
    {"sse4.2", NULL, CPUID_1_ECX, 20, 0},
    {"bmi2", NULL, CPUID_7_EBX, 8, 0},
    {"avx", "sse4.2", CPUID_1_ECX, 28, SAVES_YMM},
    {"fma", "avx", CPUID_1_ECX, 12, SAVES_YMM},
    {"f16c", "avx", CPUID_1_ECX, 29, SAVES_YMM},
    {"avx2", "avx", CPUID_7_EBX, 5, SAVES_YMM},
    {"avxvnni", "avx2", CPUID_7_1_EAX, 4, SAVES_YMM},
    {"avx512f", "avx2", CPUID_7_EBX, 16, SAVES_ZMM},
    {"avx512dq", "avx512f", CPUID_7_EBX, 17, SAVES_ZMM},
    {"avx512cd", "avx512f", CPUID_7_EBX, 28, SAVES_ZMM},
    {"avx512bw", "avx512f", CPUID_7_EBX, 30, SAVES_ZMM},
    {"avx512vl", "avx512f", CPUID_7_EBX, 31, SAVES_ZMM},
    {"avx512vnni", "avx512f", CPUID_7_ECX, 11, SAVES_ZMM},
    {"avx512bf16", "avx512f", CPUID_7_1_EAX, 5, SAVES_ZMM},
    {"avx512fp16", "avx512f", CPUID_7_EDX, 23, SAVES_ZMM},
    {"amx", NULL, CPUID_7_EDX, 24, SAVES_TILES},
    {"amxbf16", "amx", CPUID_7_EDX, 22, SAVES_TILES},
    {"amxint8", "amx", CPUID_7_EDX, 25, SAVES_TILES},
    {"amxfp16", "amx", CPUID_7_1_EAX, 21, SAVES_TILES},
    {"neon", NULL, ARM_HWCAP, 1, 0},
    {"dotprod", "neon", ARM_HWCAP, 20, 0},
    {"sve", "neon", ARM_HWCAP, 22, 0},
    {"sve2", "sve", ARM_HWCAP2, 1, 0},
    {"i8mm", "neon", ARM_HWCAP2, 13, 0},
    {"sme", "neon", ARM_HWCAP2, 23, 0},
};
enum { KNOWN_COUNT = sizeof known / sizeof *known };

// Compilers and Linux write "amx-bf16" and "amx_bf16", so those two characters are ignored.
static bool is_spelled(od_string name, const char *wanted) {
  for (uint64_t i = 0; i < name.size; i++) {
    if (name.data[i] != '-' && name.data[i] != '_' && name.data[i] != *wanted++) return false;
  }
  return !*wanted;
}

// Zero for an unknown name.
static cpu_feature_set feature_named(od_string name) {
  if (is_spelled(name, "amxtile")) name = (od_string){"amx", 3};
  for (int i = 0; i < KNOWN_COUNT; i++) {
    if (is_spelled(name, known[i].name)) return (cpu_feature_set)1 << i;
  }
  return 0;
}

// Linux lets a process use AMX only once it has asked. That makes its signal frames larger, so the
// core asks only when a kernel needs the feature.
static bool is_permitted(cpu_feature_set feature) {
#if defined(__x86_64__)
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  if (known[__builtin_ctzll(feature)].saved_state == SAVES_TILES) {
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
  }
#endif
  return feature;
}

static cpu_feature_set without_unsupported(cpu_feature_set features) {
  for (int i = 0; i < KNOWN_COUNT; i++) {
    const char *base = known[i].builds_on;
    if (base && !(features & feature_named((od_string){base, strlen(base)}))) {
      features &= ~((cpu_feature_set)1 << i);
    }
  }
  return features;
}

cpu_feature_set cpu_detect_features(void) {
  unsigned reported[SOURCE_COUNT] = {0};
  unsigned saved_state = 0;
#if defined(__x86_64__)
  unsigned unused[3];
  unsigned last_subleaf = 0;
  __get_cpuid(1, &unused[0], &unused[1], &reported[CPUID_1_ECX], &unused[2]);
  __get_cpuid_count(7, 0, &last_subleaf, &reported[CPUID_7_EBX], &reported[CPUID_7_ECX],
                    &reported[CPUID_7_EDX]);
  if (last_subleaf >= 1) {
    __get_cpuid_count(7, 1, &reported[CPUID_7_1_EAX], &unused[0], &unused[1], &unused[2]);
  }
  if (reported[CPUID_1_ECX] & bit_OSXSAVE) {
    __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(unused[0]) : "c"(0));
  }
#elif defined(__aarch64__)
  reported[ARM_HWCAP] = (unsigned)getauxval(AT_HWCAP);
  reported[ARM_HWCAP2] = (unsigned)getauxval(AT_HWCAP2);
#endif
  cpu_feature_set features = 0;
  for (int i = 0; i < KNOWN_COUNT; i++) {
    if ((reported[known[i].source] >> known[i].bit & 1) &&
        (saved_state & known[i].saved_state) == known[i].saved_state) {
      features |= (cpu_feature_set)1 << i;
    }
  }
  return without_unsupported(features);
}

// Empty at the end of the list.
static od_string next_name(const char **cursor) {
  const char *start = *cursor + strspn(*cursor, ", ");
  *cursor = start + strcspn(start, ", ");
  return (od_string){start, (uint64_t)(*cursor - start)};
}

od_status cpu_disable_features(cpu_feature_set *features, const char *names) {
  for (od_string name = next_name(&names); name.size; name = next_name(&names)) {
    const cpu_feature_set feature = feature_named(name);
    if (!feature) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "'%.*s' is not a CPU feature; the names are like avx2 and avx512f",
                       (int)name.size, name.data);
    }
    *features = without_unsupported(*features & ~feature);
  }
  return OD_OK;
}

od_string cpu_missing_feature(cpu_feature_set features, const char *names) {
  od_string name = next_name(&names);
  while (name.size && (features & feature_named(name)) && is_permitted(feature_named(name))) {
    name = next_name(&names);
  }
  return name;
}

cpu_feature_set cpu_features_implied(const char *names) {
  cpu_feature_set features = 0;
  for (od_string name = next_name(&names); name.size; name = next_name(&names))
    features |= feature_named(name);
  for (int i = KNOWN_COUNT - 1; i >= 0; i--) {
    const char *base = known[i].builds_on;
    if (base && features >> i & 1) features |= feature_named((od_string){base, strlen(base)});
  }
  return features;
}

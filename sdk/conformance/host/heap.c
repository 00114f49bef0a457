#include "sdk/conformance/host/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "sdk/conformance/host/guard.h"

// A sanitizer's runtime allocates before it is ready for instrumented code.
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

enum { SLOT_BITS = 15, SLOT_COUNT = 1 << SLOT_BITS, TAIL_BYTES = 16, TAIL_VALUE = 0xcb };

typedef struct block {
  char *memory;
  size_t bytes;
  heap_phase phase;
  bool is_own;  // The plugin's code asked for it, and it has a tail of guard values.
} block;

static struct {
  void *(*malloc)(size_t bytes);
  void *(*calloc)(size_t count, size_t size);
  void *(*realloc)(void *memory, size_t bytes);
  int (*posix_memalign)(void **out_memory, size_t alignment, size_t bytes);
  void (*free)(void *memory);
} next;

static _Thread_local heap_phase phase;
static uintptr_t code_begin, code_end;
static bool ignores_libraries, failures_are_paused;
static uint8_t poison;
static atomic_long allocations_until_failure;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block slots[SLOT_COUNT];  // Open addressing.
static volatile int block_count;
static heap_usage usage;

// False if dlsym is the one that allocates, which it can do without.
EARLY static bool find_next(void) {
  static bool is_searching;
  if (next.free || is_searching) return next.free;
  is_searching = true;
  next.malloc = dlsym(RTLD_NEXT, "malloc");
  next.calloc = dlsym(RTLD_NEXT, "calloc");
  next.realloc = dlsym(RTLD_NEXT, "realloc");
  next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
  next.free = dlsym(RTLD_NEXT, "free");
  return true;
}

static size_t home_of(const void *memory) {
  return (uintptr_t)memory * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
}

static block *slot_of(const void *memory) {
  size_t at = home_of(memory);
  while (slots[at].memory && slots[at].memory != memory) at = (at + 1) % SLOT_COUNT;
  return &slots[at];
}

static void count_block(const block *counted, int change) {
  block_count += change;
  usage.blocks[counted->phase] += change;
  usage.bytes[counted->phase] += change * (int64_t)counted->bytes;
}

// A block that does not fit in the books goes unwatched.
static void remember(block added) {
  pthread_mutex_lock(&lock);
  block *slot = slot_of(added.memory);
  if (slot->memory) count_block(slot, -1);
  if (slot->memory || block_count < SLOT_COUNT / 4 * 3) {
    *slot = added;
    count_block(slot, 1);
  }
  pthread_mutex_unlock(&lock);
}

// All zeros if the block is not in the books.
static block look_up(const void *memory, bool removes) {
  pthread_mutex_lock(&lock);
  block *slot = slot_of(memory);
  const block found = *slot;
  if (found.memory && removes) {
    count_block(slot, -1);
    *slot = (block){0};
    for (size_t at = (size_t)(slot - slots); slots[at = (at + 1) % SLOT_COUNT].memory;) {
      const block displaced = slots[at];
      slots[at] = (block){0};
      *slot_of(displaced.memory) = displaced;
    }
  }
  pthread_mutex_unlock(&lock);
  return found;
}

static void forget(const void *memory) {
  const block freed = look_up(memory, true);
  if (!freed.is_own) return;
  const uint64_t changed = first_byte_unlike(freed.memory + freed.bytes, TAIL_BYTES, TAIL_VALUE);
  if (changed == TAIL_BYTES) return;
  job_fail(CHECK_BOUNDS, "it wrote byte %zu of a block from malloc, which has %zu bytes",
           freed.bytes + changed, freed.bytes);
}

EARLY bool heap_is_plugin_code(uintptr_t address) {
  return address >= code_begin && address < code_end;
}

bool heap_watches_libraries(void) { return phase && !ignores_libraries; }

static void *allocate_watched(uintptr_t caller, size_t alignment, size_t bytes, bool zeroes) {
  const bool is_own = heap_is_plugin_code(caller);
  void *memory = NULL;
  if (bytes > PTRDIFF_MAX || (is_own && heap_next_fails()) ||
      next.posix_memalign(&memory, alignment < 16 ? 16 : alignment,
                          bytes + (is_own ? TAIL_BYTES : 0)) != 0) {
    errno = ENOMEM;
    return NULL;
  }
  if (zeroes || is_own) memset(memory, zeroes ? 0 : poison, bytes);
  if (is_own) memset((char *)memory + bytes, TAIL_VALUE, TAIL_BYTES);
  remember((block){memory, bytes, phase, is_own});
  return memory;
}

EARLY static bool is_watched(uintptr_t caller) {
  return phase && (!ignores_libraries || heap_is_plugin_code(caller));
}

// The C library's names for the parameters are reserved.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EARLY OD_EXPORT void *malloc(size_t bytes) {
  if (!find_next()) return NULL;
  return is_watched(CALLER) ? allocate_watched(CALLER, 0, bytes, false) : next.malloc(bytes);
}

EARLY OD_EXPORT void *calloc(size_t count, size_t size) {
  size_t bytes;
  if (!find_next()) return NULL;
  if (!is_watched(CALLER) || __builtin_mul_overflow(count, size, &bytes)) {
    return next.calloc(count, size);
  }
  return allocate_watched(CALLER, 0, bytes, true);
}

EARLY OD_EXPORT int posix_memalign(void **out_memory, size_t alignment, size_t bytes) {
  if (!find_next()) return ENOMEM;
  if (!is_watched(CALLER)) return next.posix_memalign(out_memory, alignment, bytes);
  void *memory = allocate_watched(CALLER, alignment, bytes, false);
  if (memory) *out_memory = memory;
  return memory ? 0 : ENOMEM;
}

EARLY OD_EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
  void *memory = NULL;
  if (!find_next()) return NULL;
  if (is_watched(CALLER)) return allocate_watched(CALLER, alignment, bytes, false);
  return next.posix_memalign(&memory, alignment < 16 ? 16 : alignment, bytes) ? NULL : memory;
}

EARLY OD_EXPORT void free(void *memory) {
  if (!memory || !find_next()) return;
  if (block_count) forget(memory);
  next.free(memory);
}

EARLY OD_EXPORT void *realloc(void *memory, size_t bytes) {
  if (!find_next()) return NULL;
  if (!memory && is_watched(CALLER)) return allocate_watched(CALLER, 0, bytes, false);
  if (!memory || !block_count) return next.realloc(memory, bytes);
  const block old = look_up(memory, false);
  if (!old.memory) return next.realloc(memory, bytes);
  void *moved = is_watched(CALLER) ? allocate_watched(CALLER, 0, bytes, false) : next.malloc(bytes);
  if (!moved) return NULL;
  memcpy(moved, memory, bytes < old.bytes ? bytes : old.bytes);
  free(memory);
  return moved;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

heap_phase heap_enter(heap_phase entered) {
  const heap_phase left = phase;
  phase = entered;
  return left;
}

void heap_set_plugin_code(uintptr_t begin, uintptr_t end) {
  code_begin = begin;
  code_end = end;
}

void heap_ignore_libraries(void) { ignores_libraries = true; }

void heap_set_poison(uint8_t value) { poison = value; }

heap_usage heap_in_use(void) {
  pthread_mutex_lock(&lock);
  const heap_usage now = usage;
  pthread_mutex_unlock(&lock);
  return now;
}

// It also reads the gaps that a sanitizer leaves between a plugin's globals.
EARLY uint64_t digest_bytes(uint64_t digest, const void *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    digest = (digest ^ ((const uint8_t *)memory)[i]) * 0x100000001b3;
  return digest;
}

uint64_t heap_digest(void) {
  uint64_t digest = 0;
  pthread_mutex_lock(&lock);
  for (const block *slot = slots; block_count && slot < slots + SLOT_COUNT; slot++) {
    if (slot->memory && (slot->is_own || slot->phase != PHASE_COMPUTE)) {
      digest += digest_bytes(1, slot->memory, slot->bytes);
    }
  }
  pthread_mutex_unlock(&lock);
  return digest;
}

// It stays at -1 once the failure has happened.
bool heap_fail_allocation(int64_t number) {
  return atomic_exchange(&allocations_until_failure, number) < 0;
}

void heap_pause_failures(bool is_paused) { failures_are_paused = is_paused; }

bool heap_next_fails(void) {
  if (failures_are_paused || allocations_until_failure <= 0 || --allocations_until_failure) {
    return false;
  }
  allocations_until_failure = -1;
  return true;
}

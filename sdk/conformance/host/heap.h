// The runner's malloc. It passes every call on, and keeps books on those made for the plugin.
#ifndef SDK_CONFORMANCE_HOST_HEAP_H_
#define SDK_CONFORMANCE_HOST_HEAP_H_

#include "sdk/conformance/job.h"

// Which of the plugin's callbacks a thread is in.
typedef enum heap_phase {
  PHASE_NONE,
  PHASE_INIT,
  PHASE_SHAPE,
  PHASE_CREATE,
  PHASE_COMPUTE,
  PHASE_DEVICE,
  PHASE_COUNT
} heap_phase;

// Returns the calling thread's phase until now.
heap_phase heap_enter(heap_phase entered);

// Where the plugin's code is. Only the allocations that it makes itself get guard values and can be
// made to fail, since its libraries may not expect that.
void heap_set_plugin_code(uintptr_t begin, uintptr_t end);

bool heap_is_plugin_code(uintptr_t address);

// Whether what a library does on this thread, just now, counts as the plugin's doing.
bool heap_watches_libraries(void);

// Leaves out of the books what libraries allocate for the plugin: drivers keep caches and queues.
void heap_ignore_libraries(void);

// What the plugin's new blocks are filled with.
void heap_set_poison(uint8_t value);

typedef struct heap_usage {
  int64_t blocks[PHASE_COUNT];
  int64_t bytes[PHASE_COUNT];
} heap_usage;

heap_usage heap_in_use(void);

// A digest of the blocks that the plugin holds.
uint64_t heap_digest(void);
uint64_t digest_bytes(uint64_t digest, const void *memory, size_t bytes);

// Makes allocation `number` fail, counting from 1; or none, for zero. Returns whether the one that
// was chosen before has been reached.
bool heap_fail_allocation(int64_t number);

// While paused, allocations neither fail nor count.
void heap_pause_failures(bool is_paused);

// Counts an allocation that the host makes for the plugin, and says whether it is to fail.
bool heap_next_fails(void);

#endif  // SDK_CONFORMANCE_HOST_HEAP_H_

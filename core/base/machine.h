// What this process may use of the machine, within the limits of its control groups.
#ifndef CORE_BASE_MACHINE_H_
#define CORE_BASE_MACHINE_H_

#include <stdbool.h>
#include <stdint.h>

#include "opdock/status.h"

int64_t machine_processor_count(void);
uint64_t machine_memory_bytes(void);

// RESOURCE_EXHAUSTED if the error number means a lack of descriptors, memory or processes, which
// may be temporary. Otherwise `usual`.
od_code code_for_errno(int error, od_code usual);

// Whether the process has so few descriptors to spare that a library may have failed for that.
bool machine_is_short_of_descriptors(void);

// Writing a larger file raises SIGXFSZ, which kills the process.
bool machine_allows_file_of(uint64_t bytes);

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

// Asks for huge pages wherever a whole one fits in the range. They take fewer page faults and TLB
// misses.
void machine_prefer_huge_pages(void *memory, uint64_t bytes);

#endif  // CORE_BASE_MACHINE_H_

// Memory that both processes map, and that either may enlarge. One thread uses it at a time.
#ifndef SDK_ISOLATE_REGION_H_
#define SDK_ISOLATE_REGION_H_

#include <stdatomic.h>

#include "opdock/types.h"

// One mapping of a region. It has an inaccessible page on each side.
typedef struct window {
  char *base;
  uint64_t size;
  atomic_int references;
  struct window *earlier;
} window;

typedef struct region {
  int file;
  window *latest;  // It is the largest. The earlier ones stay valid until region_settle.
} region;

// The file has no name, and cannot shrink.
OD_MUST_USE od_status region_create(region *out_region);
void region_close(region *self);

// Makes the latest window at least this large.
OD_MUST_USE od_status region_reserve(region *self, uint64_t bytes);

// Ends a request that used so many bytes. A window to which something still has a reference keeps
// a private copy of them, and leaves the region.
void region_settle(region *self, uint64_t used);

// Gives the pages from that offset on back to the system.
void region_trim(const region *self, uint64_t offset);

// Zero if the memory is not in the region.
uint64_t region_offset_of(const region *self, const void *data);

void window_release(void *self);

// RESOURCE_EXHAUSTED, for what could not be done, with errno's text.
OD_MUST_USE od_status shortage(const char *action);

#endif  // SDK_ISOLATE_REGION_H_

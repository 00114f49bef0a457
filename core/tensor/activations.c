#include "core/tensor/activations.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "core/base/host_memory.h"
#include "core/base/machine.h"
#include "core/base/poison.h"
#include "core/tensor/budget.h"

// Untouched pages cost nothing, so the region is made ample. Sites start at different offsets in a
// page, so that a kernel's inputs and output do not compete for the same cache sets.
enum { LEAST_CAPACITY = 64 << 20, SLACK_BYTES = 4 << 20, COLOURS = 16, COLOUR_BYTES = 192 };

// The tensor and the region each let go once. The second to do so frees the placement.
typedef struct placement {
  atomic_bool is_half_released;
  char *pages;
  uint64_t bytes;
  int64_t site;
  struct placement *next;
} placement;

static void unmap(char *pages, uint64_t bytes) {
  UNPOISON(pages, bytes);
  if (bytes) munmap(pages, bytes);
}

static void let_go(placement *self) {
  if (!atomic_exchange(&self->is_half_released, true)) return;
  host_memory_count(0, -(int64_t)self->bytes);
  unmap(self->pages, self->bytes);
  free(self);
}

static void release_tensor(void *untyped) {
  placement *self = untyped;
  host_memory_count(-(int64_t)self->bytes, 0);
  POISON(self->pages, self->bytes);
  let_go(self);
}

// The first placement at `link` whose tensor is alive; or null.
static placement *next_live(placement **link) {
  while (*link && atomic_load(&(*link)->is_half_released)) {
    placement *dead = *link;
    *link = dead->next;
    free(dead);
  }
  return *link;
}

void activations_free(activations *self) {
  char *start = self->pages;
  for (placement *live; (live = next_live(&self->first));) {
    unmap(start, (uint64_t)(live->pages - start));
    start = live->pages + live->bytes;
    self->first = live->next;
    self->touched -= live->bytes;
    let_go(live);
  }
  if (start) unmap(start, self->capacity - (uint64_t)(start - self->pages));
  host_memory_count(0, -(int64_t)self->touched);
  self->pages = NULL;
  self->capacity = self->touched = 0;
}

// Under a limit on address space, untouched pages do cost something.
static void map_region(activations *self, uint64_t bytes) {
  activations_free(self);
  struct rlimit limit;
  const bool is_ample = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
  self->pages = is_ample ? mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                         : MAP_FAILED;
  if (self->pages == MAP_FAILED) {
    self->pages = NULL;
    return;
  }
  self->capacity = bytes;
  machine_prefer_huge_pages(self->pages + HUGE_PAGE_BYTES / 2, bytes - HUGE_PAGE_BYTES / 2);
}

// Gives the gap's offset, and returns the link that leads to what follows it.
static placement **find_gap(activations *self, uint64_t bytes, uint64_t *out_offset) {
  placement **link = &self->first;
  *out_offset = 0;
  for (const placement *live; (live = next_live(link)); link = &(*link)->next) {
    const uint64_t offset = (uint64_t)(live->pages - self->pages);
    if (offset - *out_offset >= bytes) break;
    *out_offset = offset + live->bytes;
  }
  return link;
}

core_tensor *activations_place(activations *self, int64_t rank, uint64_t bytes) {
  if (self->site_escapes[self->site] || !budget_has_room(NULL, bytes)) return NULL;
  const uint64_t colour = (uint64_t)self->site % COLOURS * COLOUR_BYTES;
  const uint64_t size = whole_pages(colour + bytes);
  uint64_t offset;
  placement **link = find_gap(self, size, &offset);
  if (offset + size > self->capacity) {
    // The live tensors keep their pages, and the rest of the run goes on in a larger region.
    map_region(self, LEAST_CAPACITY + 4 * (offset + size));
    if (!self->pages) return NULL;
    link = find_gap(self, size, &offset);
  }
  core_tensor *tensor = tensor_new_header(STORAGE_PLACED, rank);
  placement *placed = tensor ? malloc(sizeof *placed) : NULL;
  if (!placed) {
    free(tensor);
    return NULL;
  }
  *placed = (placement){false, self->pages + offset, size, self->site, *link};
  *link = placed;
  const uint64_t end = offset + size, fresh = end > self->touched ? end - self->touched : 0;
  host_memory_count((int64_t)size, (int64_t)fresh);
  self->touched += fresh;
  if (end > self->recently_needed) self->recently_needed = end;
  tensor->backing = placed;
  tensor->release = release_tensor;
  tensor->visible.data = placed->pages + colour;
  POISON(placed->pages, size);
  UNPOISON(tensor->visible.data, bytes);
  return tensor;
}

void activations_end_run(activations *self) {
  for (placement **link = &self->first; next_live(link); link = &(*link)->next) {
    self->site_escapes[(*link)->site] = true;
  }
}

bool activations_decay(activations *self) {
  const uint64_t slack = self->recently_needed ? SLACK_BYTES : SLACK_BYTES / 8;
  const bool is_too_large = self->touched > slack + 2 * self->recently_needed;
  if (is_too_large) activations_free(self);
  self->recently_needed = 0;
  return is_too_large;
}

#include "core/base/host_memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/machine.h"
#include "core/base/mutex.h"

static _Atomic int64_t used_bytes, reserved_bytes, peak_used_bytes, allocations;
static mutex caches_lock;
static memory_cache *caches;

void host_memory_count(int64_t used, int64_t reserved) {
  if (reserved) reserved_bytes += reserved;
  if (reserved > 0) allocations++;
  const int64_t now = atomic_fetch_add(&used_bytes, used) + used;
  int64_t peak = peak_used_bytes;
  while (now > peak && !atomic_compare_exchange_weak(&peak_used_bytes, &peak, now)) continue;
}

od_memory_stats host_memory_stats(void) {
  return (od_memory_stats){sizeof(od_memory_stats), (uint64_t)used_bytes, (uint64_t)reserved_bytes,
                           (uint64_t)peak_used_bytes, (uint64_t)allocations};
}

void *host_memory_map(uint64_t bytes) {
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return NULL;
  machine_prefer_huge_pages(pages, bytes);
  return pages;
}

uint64_t whole_pages(uint64_t bytes) {
  const uint64_t page = (uint64_t)getpagesize();
  return (bytes + page - 1) & -page;
}

// If a fork has abandoned the list, it is never walked again.
void memory_cache_join(memory_cache *self, void (*trim)(memory_cache *self)) {
  if (!mutex_lock_unless_abandoned(&caches_lock)) return;
  *self = (memory_cache){trim, caches, &caches};
  if (caches) caches->link = &self->next;
  caches = self;
  mutex_unlock_briefly(&caches_lock);
}

void memory_cache_leave(memory_cache *self) {
  if (!self->trim || !mutex_lock_unless_abandoned(&caches_lock)) return;
  *self->link = self->next;
  if (self->next) self->next->link = self->link;
  mutex_unlock_briefly(&caches_lock);
}

od_status host_memory_trim(void) {
  OD_TRY(mutex_lock_briefly(&caches_lock, "the list of caches"));
  for (memory_cache *each = caches; each; each = each->next) each->trim(each);
  mutex_unlock_briefly(&caches_lock);
  malloc_trim(0);
  return OD_OK;
}

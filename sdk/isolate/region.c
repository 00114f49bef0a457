#include "sdk/isolate/region.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_WINDOW = 1 << 16 };

od_status shortage(const char *action) {
  return od_errorf(OD_RESOURCE_EXHAUSTED, "cannot %s: %s", action, strerror(errno));
}

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

od_status region_create(region *out_region) {
  *out_region = (region){.file = memfd_create("opdock worker", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  if (out_region->file >= 0 && fcntl(out_region->file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
    return OD_OK;
  od_status status = shortage("make shared memory");
  region_close(out_region);
  return status;
}

void window_release(void *self) {
  window *gone = self;
  if (atomic_fetch_sub(&gone->references, 1) != 1) return;
  munmap(gone->base - page_bytes(), gone->size + 2 * page_bytes());
  free(gone);
}

void region_close(region *self) {
  for (window *each; (each = self->latest); window_release(each)) self->latest = each->earlier;
  if (self->file >= 0) close(self->file);
  self->file = -1;
}

// Passing the limit on a file's size would raise a signal.
static bool enlarge_file(int file, uint64_t size) {
  struct stat facts;
  struct rlimit limit;
  if (fstat(file, &facts) != 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0) return false;
  errno = EFBIG;
  return (uint64_t)facts.st_size >= size ||
         (size <= limit.rlim_cur && ftruncate(file, (off_t)size) == 0);
}

od_status region_reserve(region *self, uint64_t bytes) {
  if (self->latest && bytes <= self->latest->size) return OD_OK;
  errno = ENOMEM;
  if (bytes / page_bytes() > (uint64_t)sysconf(_SC_PHYS_PAGES))
    return shortage("share the call's tensors");
  uint64_t size = SMALLEST_WINDOW;
  while (size < bytes) size *= 2;
  if (!enlarge_file(self->file, size)) return shortage("enlarge shared memory");
  window *added = malloc(sizeof *added);
  char *outer =
      added ? mmap(NULL, size + 2 * page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
            : MAP_FAILED;
  if (outer == MAP_FAILED) {
    free(added);
    return shortage("map shared memory");
  }
  *added = (window){outer + page_bytes(), size, 1, self->latest};
  if (mmap(added->base, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, self->file, 0) ==
      MAP_FAILED) {
    od_status status = shortage("map shared memory");
    window_release(added);
    return status;
  }
  self->latest = added;
  return OD_OK;
}

// If there is no memory for the copy, a later use faults, rather than read another call's data.
static void make_private(const window *kept, uint64_t used) {
  void *copy = mmap(NULL, kept->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy != MAP_FAILED) {
    memcpy(copy, kept->base, used < kept->size ? used : kept->size);
    if (mremap(copy, kept->size, kept->size, MREMAP_MAYMOVE | MREMAP_FIXED, kept->base) !=
        MAP_FAILED)
      return;
    munmap(copy, kept->size);
  }
  mprotect(kept->base, kept->size, PROT_NONE);
}

void region_settle(region *self, uint64_t used) {
  window **link = &self->latest;
  if (*link && atomic_load(&(*link)->references) == 1) link = &(*link)->earlier;
  for (window *each; (each = *link); window_release(each)) {
    *link = each->earlier;
    if (atomic_load(&each->references) > 1) make_private(each, used);
  }
}

void region_trim(const region *self, uint64_t offset) {
  if (!self->latest || offset >= self->latest->size) return;
  (void)fallocate(self->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                  (off_t)(self->latest->size - offset));
}

uint64_t region_offset_of(const region *self, const void *data) {
  for (const window *each = self->latest; each; each = each->earlier) {
    const uint64_t offset = (uintptr_t)data - (uintptr_t)each->base;
    if (offset < each->size) return offset;
  }
  return 0;
}

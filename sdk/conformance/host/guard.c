#include "sdk/conformance/host/guard.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_BUFFERS = 8192, FENCE_BYTES = 1 << 18, MARGIN_BYTES = 256 };

// Mappings are kept for reuse, because making one costs more than most kernels do.
struct guarded {
  char *pages;  // Between two fences.
  uint64_t capacity;
  bool is_in_use;
  bool is_read_only;
  char *data;
  guard_request request;
};

static guarded buffers[MAX_BUFFERS];
static int buffer_count;
static atomic_long in_use;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static char *map_between_fences(uint64_t capacity) {
  char *all = mmap(NULL, capacity + 2 * (uint64_t)FENCE_BYTES, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (all == MAP_FAILED || mprotect(all + FENCE_BYTES, capacity, PROT_READ | PROT_WRITE) != 0) {
    job_fail(current_job->check, "the runner cannot map %" PRIu64 " bytes", capacity);
  }
  // Huge pages save most of the page faults on a large buffer.
  madvise(all + FENCE_BYTES, capacity, MADV_HUGEPAGE);
  return all + FENCE_BYTES;
}

static guarded *find_free(uint64_t capacity) {
  pthread_mutex_lock(&lock);
  guarded *found = buffers;
  while (found < buffers + buffer_count && (found->is_in_use || found->capacity != capacity)) {
    found++;
  }
  if (found == buffers + MAX_BUFFERS) {
    job_fail(CHECK_LEAKS, "it holds on to %d buffers", MAX_BUFFERS);
  }
  if (found == buffers + buffer_count) {
    *found = (guarded){.pages = map_between_fences(capacity), .capacity = capacity};
    buffer_count++;
  }
  found->is_in_use = true;
  pthread_mutex_unlock(&lock);
  in_use++;
  return found;
}

static uint64_t margin_of(int64_t room) { return room < MARGIN_BYTES ? room : MARGIN_BYTES; }

static uint64_t margin_before(const guarded *self) { return margin_of(self->data - self->pages); }

static uint64_t margin_after(const guarded *self) {
  return margin_of(self->pages + self->capacity - (self->data + self->request.bytes));
}

guarded *guard_take(guard_request request) {
  uint64_t capacity = (uint64_t)getpagesize();
  while (capacity < request.bytes + MARGIN_BYTES) capacity *= 2;
  guarded *self = find_free(capacity);
  self->request = request;
  self->data = self->pages;
  if (request.alignment) {
    self->data += (capacity - request.bytes) / request.alignment * request.alignment;
  }
  memset(self->data - margin_before(self), request.poison,
         margin_before(self) + request.bytes + margin_after(self));
  return self;
}

void *guard_data(const guarded *self) { return self->data; }

void guard_make_read_only(guarded *self) {
  self->is_read_only = mprotect(self->pages, self->capacity, PROT_READ) == 0;
}

uint64_t first_byte_unlike(const void *memory, uint64_t bytes, uint8_t value) {
  uint64_t at = 0;
  while (at < bytes && ((const uint8_t *)memory)[at] == value) at++;
  return at;
}

static void describe(const guarded *self, const char *verb, const char *address, char *text,
                     size_t capacity) {
  const guard_request *request = &self->request;
  char number[24] = "";
  if (request->number >= 0) snprintf(number, sizeof number, " %" PRId64, request->number);
  snprintf(text, capacity, "it %s byte %td of %s%s, which has %" PRIu64 " bytes", verb,
           address - self->data, request->name, number, request->bytes);
}

static void verify_margin(const guarded *self, const char *margin, uint64_t bytes) {
  const uint64_t changed = first_byte_unlike(margin, bytes, self->request.poison);
  if (changed == bytes) return;
  char text[256];
  describe(self, "wrote", margin + changed, text, sizeof text);
  job_fail(self->request.check, "%s", text);
}

void guard_verify(const guarded *self) {
  verify_margin(self, self->data - margin_before(self), margin_before(self));
  verify_margin(self, self->data + self->request.bytes, margin_after(self));
}

void guard_release(void *buffer) {
  guarded *self = buffer;
  guard_verify(self);
  if (self->is_read_only) mprotect(self->pages, self->capacity, PROT_READ | PROT_WRITE);
  self->is_read_only = false;
  pthread_mutex_lock(&lock);
  self->is_in_use = false;
  pthread_mutex_unlock(&lock);
  in_use--;
}

int64_t guard_count_in_use(void) { return in_use; }

bool guard_explain(const void *address, check_id *out_check, char *text, size_t capacity) {
  for (const guarded *self = buffers; self < buffers + buffer_count; self++) {
    const uintptr_t from_fence = (uintptr_t)address - (uintptr_t)(self->pages - FENCE_BYTES);
    if (from_fence >= self->capacity + 2 * (uint64_t)FENCE_BYTES) continue;
    const bool is_inside = (uintptr_t)address - (uintptr_t)self->data < self->request.bytes;
    *out_check = is_inside ? CHECK_INPUTS : self->request.check;
    describe(self, is_inside ? "wrote" : "touched", address, text, capacity);
    return true;
  }
  return false;
}

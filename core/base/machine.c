#include "core/base/machine.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "core/base/control_groups.h"

// More than loading a plugin, its trial or a driver holds open at one time.
enum { AMPLE_DESCRIPTORS = 8 };

int64_t machine_processor_count(void) {
  cpu_set_t allowed;
  const int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? CPU_COUNT(&allowed)
                            : sysconf(_SC_NPROCESSORS_ONLN);
  return count <= 1 ? 1 : control_groups_limit_processors("", count);
}

uint64_t machine_memory_bytes(void) {
  struct sysinfo facts;
  const int64_t bytes =
      sysinfo(&facts) == 0 ? (int64_t)(facts.totalram * facts.mem_unit) : INT64_MAX;
  return (uint64_t)control_groups_limit_memory("", bytes);
}

static bool errno_is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN;
}

od_code code_for_errno(int error, od_code usual) {
  return errno_is_shortage(error) ? OD_RESOURCE_EXHAUSTED : usual;
}

bool machine_is_short_of_descriptors(void) {
  int taken[AMPLE_DESCRIPTORS];
  int count = 0;
  while (count < AMPLE_DESCRIPTORS && (taken[count] = eventfd(0, EFD_CLOEXEC)) >= 0) count++;
  const bool is_short = count < AMPLE_DESCRIPTORS && errno_is_shortage(errno);
  while (count) close(taken[--count]);
  return is_short;
}

bool machine_allows_file_of(uint64_t bytes) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

void machine_prefer_huge_pages(void *memory, uint64_t bytes) {
  const uint64_t skipped = -(uintptr_t)memory % HUGE_PAGE_BYTES;
  if (bytes < skipped + HUGE_PAGE_BYTES) return;
  (void)madvise((char *)memory + skipped, (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                MADV_HUGEPAGE);
}

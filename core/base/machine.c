#include "core/base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

// The first line that starts with `prefix`, without that prefix; or "".
static void read_line(const char *path, const char *prefix, char *line, int size) {
  FILE *file = fopen(path, "re");
  const size_t skipped = strlen(prefix);
  bool found = false;
  while (file && !found && fgets(line, size, file)) found = strncmp(line, prefix, skipped) == 0;
  if (file) (void)fclose(file);
  if (found) memmove(line, line + skipped, strlen(line + skipped) + 1);
  line[found ? strcspn(line, "\n") : 0] = '\0';
}

static int64_t within_quota(int64_t count, const char *quota_text, const char *period_text) {
  const int64_t quota = strtoll(quota_text, NULL, 10);
  const int64_t period = strtoll(period_text, NULL, 10);
  const int64_t allowed = quota > 0 && period > 0 ? (quota - 1) / period + 1 : count;
  return allowed < count ? allowed : count;
}

// In version 2 of control groups, a limit at any level above the process binds it.
static int64_t within_groups(int64_t amount, const char *file,
                             int64_t (*within)(int64_t amount, const char *limit)) {
  char group[PATH_MAX / 2];
  read_line("/proc/self/cgroup", "0::", group, sizeof group);
  for (;;) {
    char path[PATH_MAX];
    char limit[64];
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, file);
    read_line(path, "", limit, sizeof limit);
    amount = within(amount, limit);
    char *slash = strrchr(group, '/');
    if (!slash) return amount;
    *slash = '\0';
  }
}

static int64_t within_cpu_max(int64_t count, const char *limit) {
  return within_quota(count, limit, limit + strcspn(limit, " "));
}

int64_t machine_processor_count(void) {
  cpu_set_t allowed;
  const int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? CPU_COUNT(&allowed)
                            : sysconf(_SC_NPROCESSORS_ONLN);
  if (count <= 1) return 1;
  char quota[64];
  char period[64];
  read_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "", quota, sizeof quota);
  read_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "", period, sizeof period);
  return within_groups(within_quota(count, quota, period), "cpu.max", within_cpu_max);
}

static int64_t within_memory_max(int64_t bytes, const char *limit) {
  const int64_t allowed = strtoll(limit, NULL, 10);
  return allowed > 0 && allowed < bytes ? allowed : bytes;
}

uint64_t machine_memory_bytes(void) {
  struct sysinfo facts;
  const int64_t bytes =
      sysinfo(&facts) == 0 ? (int64_t)(facts.totalram * facts.mem_unit) : INT64_MAX;
  char limit[64];
  read_line("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", limit, sizeof limit);
  return (uint64_t)within_groups(within_memory_max(bytes, limit), "memory.max", within_memory_max);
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

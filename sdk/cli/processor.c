#include "sdk/cli/processor.h"

#include <string.h>
#include <unistd.h>

#include "opdock/abi.h"

od_device describe_processor(char line[PROCESSOR_TEXT_SIZE]) {
  od_device cpu = {
      .kind = OD_DEVICE_CPU, .name = OD_DEVICE_CPU, .description = "the host's processor"};
  const long pages = sysconf(_SC_PHYS_PAGES);
  if (pages > 0) cpu.memory_bytes = (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE);
  FILE *info = fopen("/proc/cpuinfo", "re");
  if (!info) return cpu;
  while (fgets(line, PROCESSOR_TEXT_SIZE, info)) {
    const char *colon = strstr(line, ": ");
    if (!colon || strncmp(line, "model name", strlen("model name")) != 0) continue;
    line[strcspn(line, "\n")] = '\0';
    cpu.description = colon + 2;
    break;
  }
  fclose(info);
  return cpu;
}

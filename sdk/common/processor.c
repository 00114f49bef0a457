#include "sdk/common/processor.h"

#include <string.h>
#include <unistd.h>

#include "opdock/abi.h"

const char *processor_fact(const char *name, char line[PROCESSOR_TEXT_SIZE]) {
  FILE *info = fopen("/proc/cpuinfo", "re");
  const char *value = NULL;
  while (info && !value && fgets(line, PROCESSOR_TEXT_SIZE, info)) {
    if (strncmp(line, name, strlen(name)) != 0) continue;
    line[strcspn(line, "\n")] = '\0';
    const char *rest = line + strlen(name);
    rest += strspn(rest, " \t");
    if (strncmp(rest, ": ", 2) == 0) value = rest + 2;
  }
  if (info) fclose(info);
  return value;
}

od_device describe_processor(char line[PROCESSOR_TEXT_SIZE]) {
  const char *name = processor_fact("model name", line);
  od_device cpu = {.kind = OD_DEVICE_CPU,
                   .name = OD_DEVICE_CPU,
                   .description = name ? name : "the host's processor"};
  const long pages = sysconf(_SC_PHYS_PAGES);
  if (pages > 0) cpu.memory_bytes = (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE);
  return cpu;
}

// The host's processor, as a device.
#ifndef SDK_COMMON_PROCESSOR_H_
#define SDK_COMMON_PROCESSOR_H_

#include "opdock/types.h"

enum { PROCESSOR_TEXT_SIZE = 256 };

// `line` holds the description.
od_device describe_processor(char line[PROCESSOR_TEXT_SIZE]);

// What /proc/cpuinfo has under this name, in `line`; or null.
const char *processor_fact(const char *name, char line[PROCESSOR_TEXT_SIZE]);

#endif  // SDK_COMMON_PROCESSOR_H_

// Cuts a dispatch into boxes of work groups that each stay within the cost limit of one submit.
#ifndef PLUGINS_VULKAN_DEVICE_SPLIT_H_
#define PLUGINS_VULKAN_DEVICE_SPLIT_H_

#include "opdock/vulkan.h"

typedef struct dispatch_part {
  uint32_t first[3];
  uint32_t counts[3];
  uint64_t cost;
} dispatch_part;

typedef struct dispatch_split {
  dispatch_part part;
  uint32_t totals[3];
  uint32_t steps[3];
  double group_cost;
  uint64_t budget;
} dispatch_split;

// Sets `part` to the first. A part is at least one group, whatever that costs, and is the whole
// dispatch if the shader reads the number of groups. The dispatch must be valid and not empty.
void split_begin(dispatch_split *self, const od_vulkan_dispatch *dispatch, uint64_t budget);

// Moves `part` on. False if it was the last.
bool split_next(dispatch_split *self);

#endif  // PLUGINS_VULKAN_DEVICE_SPLIT_H_

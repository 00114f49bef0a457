// The functions of opdock/vulkan.h.
#ifndef PLUGINS_VULKAN_DEVICE_EXTENSION_H_
#define PLUGINS_VULKAN_DEVICE_EXTENSION_H_

#include "opdock/vulkan.h"

void extension_set_functions(od_vulkan *table);

#endif  // PLUGINS_VULKAN_DEVICE_EXTENSION_H_

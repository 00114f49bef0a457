// Queues copies, with the contracts of od_device_def. The host never touches a tensor's memory: it
// goes through the batch's staging buffer, which also keeps transfers in the stream's order.
#ifndef PLUGINS_VULKAN_DEVICE_TRANSFER_H_
#define PLUGINS_VULKAN_DEVICE_TRANSFER_H_

#include "plugins/vulkan/device/stream.h"

od_status transfer_upload(vulkan_stream *stream, od_span target, const void *source);
od_status transfer_download(vulkan_stream *stream, void *target, od_span source);
od_status transfer_copy(vulkan_stream *stream, od_span target, od_span source);
od_status transfer_zero(vulkan_stream *stream, od_span target);

#endif  // PLUGINS_VULKAN_DEVICE_TRANSFER_H_

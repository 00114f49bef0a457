// A stream records commands into a batch, and submits it when it is full, when it holds as much
// work as one submit may, or when somebody waits. Each batch ends with a full barrier, so hazards
// need tracking only within one, and work that any stream submits later runs after it.
#ifndef PLUGINS_VULKAN_DEVICE_STREAM_H_
#define PLUGINS_VULKAN_DEVICE_STREAM_H_

#include "plugins/vulkan/device/buffer.h"

enum {
  BATCH_COUNT = 3,  // One being recorded, one running and one queued behind it.
  BATCH_COMMANDS = 512,
  BATCH_DOWNLOADS = 32,
  STAGING_BYTES = 16 << 20,
  TRACKED_ACCESSES = 256,
  COST_PER_BYTE = 16  // Of reading or writing memory, in instructions.
};

typedef struct pending_download {
  void *target;
  od_span staged;
} pending_download;

typedef struct command_batch {
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkDescriptorPool descriptors;  // Has a set for each command.
  vulkan_buffer *staging;        // Made on first use.
  bool is_recording;
  uint64_t timeline_value;  // Not zero from its submit until the stream has waited for it.
  uint32_t command_count;
  uint64_t cost;
  uint64_t staged_bytes;
  uint32_t download_count;
  pending_download downloads[BATCH_DOWNLOADS];
} command_batch;

typedef struct vulkan_stream {
  vulkan_device *device;
  command_batch batches[BATCH_COUNT];
  uint32_t current;
  uint64_t last_submitted;
  // Once queued work has been lost, no tensor on the stream can be trusted, so this stays.
  VkResult failure;
  // What the commands since the last barrier touch.
  od_vulkan_binding accesses[TRACKED_ACCESSES];
  uint32_t access_count;
  bool has_unknown_accesses;
  vulkan_buffer *fault_word;
  vulkan_buffer *realigned;  // Holds copies of the spans that cannot be bound where they are.
  od_vulkan_counters counters;
} vulkan_stream;

od_status stream_create(vulkan_device *device, vulkan_stream **out_stream);
void stream_destroy(vulkan_stream *self);

static inline command_batch *stream_batch(vulkan_stream *self) {
  return &self->batches[self->current];
}

// Makes sure that the current batch is recording, and has room for one more download, some staging
// memory, and one more command of this cost. It adds the cost to the batch. A command that exceeds
// the limit of a submit gets a batch of its own.
od_status stream_make_room(vulkan_stream *self, uint64_t cost);

// Counts the next command, and first records a barrier if it conflicts with an earlier one. Null
// `accesses` stand for all memory. The result is where to record the command.
VkCommandBuffer stream_order_command(vulkan_stream *self, const od_vulkan_binding *accesses,
                                     uint32_t count);

od_status stream_submit(vulkan_stream *self);

// Submits, waits, completes the downloads, and makes the first batch current.
od_status stream_finish(vulkan_stream *self);

// Calls stream_finish, and then takes the fault and any message of the validation layer.
od_status stream_synchronize(vulkan_stream *self, uint32_t *out_fault);

#endif  // PLUGINS_VULKAN_DEVICE_STREAM_H_

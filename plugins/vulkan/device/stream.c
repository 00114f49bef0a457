#include "plugins/vulkan/device/stream.h"

static VkResult create_batch(vulkan_device *device, command_batch *batch) {
  const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                             .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                             .queueFamilyIndex = device->queue_family};
  VkCommandPool pool;
  VkResult result = device->CreateCommandPool(device->handle, &pool_info, NULL, &pool);
  if (result != VK_SUCCESS) return result;
  batch->pool = pool;
  const VkCommandBufferAllocateInfo commands_info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool,
      .commandBufferCount = 1};
  result = device->AllocateCommandBuffers(device->handle, &commands_info, &batch->commands);
  if (result != VK_SUCCESS) return result;
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     BATCH_COMMANDS * OD_VULKAN_MAX_BINDINGS};
  const VkDescriptorPoolCreateInfo descriptors_info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
      .maxSets = BATCH_COMMANDS,
      .poolSizeCount = 1,
      .pPoolSizes = &size};
  VkDescriptorPool descriptors;
  result = device->CreateDescriptorPool(device->handle, &descriptors_info, NULL, &descriptors);
  if (result == VK_SUCCESS) batch->descriptors = descriptors;
  return result;
}

static od_status clear_fault(vulkan_stream *self) {
  memset(self->fault_word->mapped, 0, sizeof(uint32_t));
  return vulkan_check(buffer_flush(self->device, self->fault_word, sizeof(uint32_t)),
                      "clear the fault word");
}

static od_status build_stream(vulkan_stream *self) {
  for (int i = 0; i < BATCH_COUNT; i++) {
    OD_TRY(vulkan_check(create_batch(self->device, &self->batches[i]), "make a command buffer"));
  }
  OD_TRY(buffer_create(self->device, sizeof(uint32_t), IN_STAGING_MEMORY, &self->fault_word));
  return clear_fault(self);
}

od_status stream_create(vulkan_device *device, vulkan_stream **out_stream) {
  vulkan_stream *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->device = device;
  od_status status = build_stream(self);
  if (status) {
    stream_destroy(self);
  } else {
    *out_stream = self;
  }
  return status;
}

void stream_destroy(vulkan_stream *self) {
  vulkan_device *device = self->device;
  for (int i = 0; i < BATCH_COUNT; i++) {
    device->DestroyCommandPool(device->handle, self->batches[i].pool, NULL);
    device->DestroyDescriptorPool(device->handle, self->batches[i].descriptors, NULL);
    buffer_destroy(device, self->batches[i].staging);
  }
  buffer_destroy(device, self->fault_word);
  buffer_destroy(device, self->realigned);
  free(self);
}

// Keeps the first failure. Returns whether the stream is still sound.
static bool note(vulkan_stream *self, VkResult result) {
  if (self->failure == VK_SUCCESS) self->failure = result;
  return self->failure == VK_SUCCESS;
}

static od_status health(const vulkan_stream *self) {
  return vulkan_check(self->failure, "run the stream's work");
}

// Waits for a batch that was submitted, and delivers its downloads unless the stream has failed.
static void retire(vulkan_stream *self, command_batch *batch) {
  if (!batch->timeline_value) return;
  if (note(self, device_wait(self->device, batch->timeline_value)) && batch->download_count &&
      note(self, buffer_invalidate(self->device, batch->staging, batch->staged_bytes))) {
    for (uint32_t i = 0; i < batch->download_count; i++) {
      const pending_download *download = &batch->downloads[i];
      memcpy(download->target, batch->staging->mapped + download->staged.offset,
             download->staged.length);
    }
  }
  batch->timeline_value = batch->staged_bytes = 0;
  batch->command_count = batch->download_count = 0;
}

static void begin_batch(vulkan_stream *self, command_batch *batch) {
  const vulkan_device *device = self->device;
  const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  retire(self, batch);
  batch->cost = 0;
  batch->is_recording =
      self->failure == VK_SUCCESS &&
      note(self, device->ResetCommandPool(device->handle, batch->pool, 0)) &&
      note(self, device->ResetDescriptorPool(device->handle, batch->descriptors, 0)) &&
      note(self, device->BeginCommandBuffer(batch->commands, &info));
}

od_status stream_make_room(vulkan_stream *self, uint64_t cost) {
  const command_batch *batch = stream_batch(self);
  const uint64_t budget = self->device->max_submit_cost;
  cost = smaller(cost, budget);
  if (batch->command_count == BATCH_COMMANDS || batch->download_count == BATCH_DOWNLOADS ||
      batch->staged_bytes == STAGING_BYTES || batch->cost + cost > budget) {
    OD_TRY(stream_submit(self));
  }
  if (!stream_batch(self)->is_recording) begin_batch(self, stream_batch(self));
  stream_batch(self)->cost += cost;
  return health(self);
}

// What waits at a barrier, beside shaders and transfers.
typedef struct barrier_scope {
  VkPipelineStageFlags stages;
  VkAccessFlags accesses;
} barrier_scope;

static const barrier_scope nothing_more = {0, 0};
static const barrier_scope host_too = {VK_PIPELINE_STAGE_HOST_BIT,
                                       VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};
static const barrier_scope any_command = {
    VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT,
    VK_ACCESS_INDIRECT_COMMAND_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT};

static void record_barrier(vulkan_stream *self, barrier_scope more) {
  const VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                   .srcAccessMask = writes,
                                   .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT |
                                                    VK_ACCESS_TRANSFER_READ_BIT | more.accesses};
  self->device->CmdPipelineBarrier(stream_batch(self)->commands, stages, stages | more.stages, 0, 1,
                                   &barrier, 0, NULL, 0, NULL);
  self->access_count = 0;
  self->has_unknown_accesses = false;
}

// Ranges are compared, not tensors, because the allocator hands a range out again as soon as the
// last command that uses it has been queued.
static bool conflict(const od_vulkan_binding *a, const od_vulkan_binding *b) {
  return (a->written || b->written) && spans_overlap(a->span, b->span);
}

static bool needs_barrier(const vulkan_stream *self, const od_vulkan_binding *accesses,
                          uint32_t count) {
  if (!accesses || self->has_unknown_accesses || self->access_count + count > TRACKED_ACCESSES) {
    return true;
  }
  for (uint32_t earlier = 0; earlier < self->access_count; earlier++) {
    for (uint32_t i = 0; i < count; i++) {
      if (conflict(&self->accesses[earlier], &accesses[i])) return true;
    }
  }
  return false;
}

VkCommandBuffer stream_order_command(vulkan_stream *self, const od_vulkan_binding *accesses,
                                     uint32_t count) {
  if (needs_barrier(self, accesses, count)) {
    record_barrier(self, accesses ? nothing_more : any_command);
    self->counters.barriers++;
  }
  self->has_unknown_accesses = !accesses;
  for (uint32_t i = 0; accesses && i < count; i++) {
    self->accesses[self->access_count++] = accesses[i];
  }
  stream_batch(self)->command_count++;
  return stream_batch(self)->commands;
}

static void submit_batch(vulkan_stream *self) {
  command_batch *batch = stream_batch(self);
  if (!batch->is_recording) return;
  record_barrier(self, host_too);
  batch->is_recording = false;
  if (note(self, self->device->EndCommandBuffer(batch->commands)) &&
      note(self, buffer_flush(self->device, batch->staging, batch->staged_bytes)) &&
      note(self, device_submit(self->device, batch->commands, &batch->timeline_value))) {
    self->last_submitted = batch->timeline_value;
    self->current = (self->current + 1) % BATCH_COUNT;
    self->counters.submits++;
  }
}

od_status stream_submit(vulkan_stream *self) {
  submit_batch(self);
  return health(self);
}

od_status stream_finish(vulkan_stream *self) {
  submit_batch(self);
  for (uint32_t age = 0; age < BATCH_COUNT; age++) {
    retire(self, &self->batches[(self->current + age) % BATCH_COUNT]);
  }
  self->current = 0;  // A stream that waits after each run then needs one staging buffer.
  return health(self);
}

od_status stream_synchronize(vulkan_stream *self, uint32_t *out_fault) {
  OD_TRY(stream_finish(self));
  OD_TRY(vulkan_check(buffer_invalidate(self->device, self->fault_word, sizeof *out_fault),
                      "read the fault word"));
  memcpy(out_fault, self->fault_word->mapped, sizeof *out_fault);
  if (*out_fault) OD_TRY(clear_fault(self));
  return instance_take_complaint(self->device->instance);
}

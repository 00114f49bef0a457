#include "plugins/vulkan/device/extension.h"

#include <inttypes.h>

#include "plugins/vulkan/device/shader.h"
#include "plugins/vulkan/device/split.h"
#include "plugins/vulkan/device/transfer.h"
#include "plugins/vulkan/kernels/arguments.h"
#include "plugins/vulkan/kernels/shaders.h"

static od_status load_shader(od_stream *stream, const uint32_t *code, uint64_t code_bytes,
                             uint32_t binding_count, od_vulkan_shader **out_shader) {
  const vulkan_stream *self = stream->handle;
  return shader_load(self->device, code, code_bytes, binding_count, out_shader);
}

_Static_assert(sizeof(VkBuffer) == sizeof(uint64_t), "a VkBuffer crosses the ABI as 64 bits");

static od_status import_buffer(od_stream *stream, uint64_t buffer, uint64_t bytes,
                               od_span *out_span) {
  (void)stream;
  if (!buffer || !bytes || bytes % sizeof(uint32_t)) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "an import needs a buffer and a positive multiple of 4 bytes, not %" PRIu64,
                     bytes);
  }
  vulkan_buffer *imported = calloc(1, sizeof *imported);
  if (!imported) return od_out_of_memory();
  memcpy(&imported->handle, &buffer, sizeof buffer);
  imported->bytes = bytes;
  *out_span = (od_span){imported, 0, bytes};
  return OD_OK;
}

static void release_import(od_span span) { free(span.handle); }

static uint64_t native_buffer(od_span span) { return span.handle ? (uint64_t)buffer_of(span) : 0; }

static od_status check_span(od_span span) {
  const uint64_t bytes = span.handle ? ((const vulkan_buffer *)span.handle)->bytes : 0;
  if (span.offset <= bytes && span.length <= bytes - span.offset) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "%" PRIu64 " bytes at offset %" PRIu64 " lie outside a buffer of %" PRIu64,
                   span.length, span.offset, bytes);
}

static od_status check_dispatch(const od_vulkan *limits, const od_vulkan_dispatch *dispatch) {
  if (!OD_HAS_FIELD(od_vulkan_dispatch, dispatch, constants) || !dispatch->shader ||
      !dispatch->bindings) {
    return od_errorf(OD_INVALID_ARGUMENT, "a dispatch needs its struct_size, shader and bindings");
  }
  if (dispatch->push_bytes > OD_VULKAN_MAX_PUSH_BYTES || dispatch->push_bytes % sizeof(uint32_t)) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "push constants must be whole words of at most %d bytes, not %u",
                     OD_VULKAN_MAX_PUSH_BYTES, dispatch->push_bytes);
  }
  if (dispatch->constant_count > OD_VULKAN_MAX_CONSTANTS) {
    return od_errorf(OD_INVALID_ARGUMENT, "%u specialisation constants are more than %d",
                     dispatch->constant_count, OD_VULKAN_MAX_CONSTANTS);
  }
  if ((dispatch->push_bytes && !dispatch->push_constants) ||
      (dispatch->constant_count && !dispatch->constants)) {
    return od_errorf(OD_INVALID_ARGUMENT, "a dispatch counts constants, but their pointer is null");
  }
  for (int axis = 0; axis < 3; axis++) {
    if (dispatch->group_counts[axis] > limits->max_group_counts[axis]) {
      return od_errorf(OD_RESOURCE_EXHAUSTED, "%u work groups along %c exceed the device's %u",
                       dispatch->group_counts[axis], "xyz"[axis], limits -> max_group_counts[axis]);
    }
  }
  for (uint32_t i = 0; i < dispatch->shader->binding_count; i++) {
    const od_span span = dispatch->bindings[i].span;
    if (!span.length) return od_errorf(OD_INVALID_ARGUMENT, "binding %u is empty", i);
    OD_TRY(od_status_prefix(check_span(span), "binding %u", i));
    if (span.length > limits->max_binding_bytes) {
      return od_errorf(OD_RESOURCE_EXHAUSTED,
                       "binding %u has %" PRIu64 " bytes, but the device binds at most %" PRIu64, i,
                       span.length, limits->max_binding_bytes);
    }
  }
  return OD_OK;
}

static bool is_bindable(const vulkan_stream *self, od_span span) {
  return (span.offset & (self->device->binding_alignment - 1)) == 0;
}

static od_status reserve_realigned(vulkan_stream *self, uint64_t bytes) {
  if (bytes <= (self->realigned ? self->realigned->bytes : 0)) return OD_OK;
  if (self->realigned) OD_TRY(stream_finish(self));
  buffer_destroy(self->device, self->realigned);
  self->realigned = NULL;
  return buffer_create(self->device, bytes, IN_DEVICE_MEMORY, &self->realigned);
}

// Whether binding `index` is written through a copy, while another written binding covers some of
// the same range. The two may be strided tensors whose elements alternate, such as the Q and K of
// one QKV tensor. Copying the whole range back would then undo the other's writes.
static bool needs_merge(const vulkan_stream *self, const od_vulkan_binding *bindings,
                        uint32_t count, uint32_t index) {
  const od_span span = bindings[index].span;
  if (!bindings[index].written || is_bindable(self, span)) return false;
  for (uint32_t i = 0; i < count; i++) {
    const od_span other = bindings[i].span;
    if (bindings[i].written && other.offset != span.offset && spans_overlap(span, other))
      return true;
  }
  return false;
}

// A binding that needs a merge has a second copy, which follows the first and is never written.
static od_span original_of(od_span copy) {
  return (od_span){copy.handle, copy.offset + align_up(copy.length, LARGEST_ALIGNMENT),
                   copy.length};
}

// Gives the ranges to bind, in whole words. Only a view into a tensor can start where the device
// cannot bind; that is rare, so it is copied rather than have every shader add an offset.
static od_status place_bindings(vulkan_stream *self, const od_vulkan_binding *bindings,
                                uint32_t count, od_vulkan_binding *out_placed) {
  uint64_t copied_bytes = 0;
  for (uint32_t i = 0; i < count; i++) {
    out_placed[i] = bindings[i];
    if (is_bindable(self, bindings[i].span)) continue;
    out_placed[i].span.offset = copied_bytes;
    const uint64_t copies = needs_merge(self, bindings, count, i) ? 2 : 1;
    copied_bytes += copies * align_up(bindings[i].span.length, LARGEST_ALIGNMENT);
  }
  OD_TRY(reserve_realigned(self, copied_bytes));
  for (uint32_t i = 0; i < count; i++) {
    od_span *span = &out_placed[i].span;
    if (!is_bindable(self, bindings[i].span)) {
      span->handle = self->realigned;
      OD_TRY(transfer_copy(self, *span, bindings[i].span));
    }
    if (needs_merge(self, bindings, count, i)) {
      OD_TRY(transfer_copy(self, original_of(*span), bindings[i].span));
    }
    span->length = align_up(span->length, sizeof(uint32_t));
  }
  return OD_OK;
}

static od_status write_descriptors(vulkan_stream *self, const od_vulkan_shader *shader,
                                   const od_vulkan_binding *placed, VkDescriptorSet *out_set) {
  const vulkan_device *device = self->device;
  const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = stream_batch(self)->descriptors,
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &shader->set_layout};
  OD_TRY(vulkan_check(device->AllocateDescriptorSets(device->handle, &info, out_set),
                      "allocate a descriptor set"));
  VkDescriptorBufferInfo ranges[OD_VULKAN_MAX_BINDINGS];
  VkWriteDescriptorSet writes[OD_VULKAN_MAX_BINDINGS];
  for (uint32_t i = 0; i < shader->binding_count; i++) {
    const od_span span = placed[i].span;
    ranges[i] = (VkDescriptorBufferInfo){buffer_of(span), span.offset, span.length};
    writes[i] = (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                       .dstSet = *out_set,
                                       .dstBinding = i,
                                       .descriptorCount = 1,
                                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       .pBufferInfo = &ranges[i]};
  }
  device->UpdateDescriptorSets(device->handle, shader->binding_count, writes, 0, NULL);
  return OD_OK;
}

static od_status record_part(vulkan_stream *self, const od_vulkan_dispatch *dispatch,
                             const od_vulkan_binding *placed, VkPipeline pipeline,
                             const dispatch_part *part) {
  vulkan_device *device = self->device;
  const od_vulkan_shader *shader = dispatch->shader;
  VkDescriptorSet set;
  OD_TRY(stream_make_room(self, part->cost));
  OD_TRY(write_descriptors(self, shader, placed, &set));
  VkCommandBuffer commands = stream_order_command(self, placed, shader->binding_count);
  device->CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  device->CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, shader->layout, 0, 1,
                                &set, 0, NULL);
  char push[OD_VULKAN_MAX_PUSH_BYTES] = {0};  // The layout's whole range must be set.
  if (dispatch->push_bytes) memcpy(push, dispatch->push_constants, dispatch->push_bytes);
  device->CmdPushConstants(commands, shader->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push,
                           push);
  device->CmdDispatchBase(commands, part->first[0], part->first[1], part->first[2], part->counts[0],
                          part->counts[1], part->counts[2]);
  self->counters.dispatches++;
  return OD_OK;
}

static od_status record_dispatch(vulkan_stream *self, const od_vulkan_dispatch *dispatch,
                                 const od_vulkan_binding *placed) {
  VkPipeline pipeline;
  OD_TRY(shader_find_pipeline(self->device, dispatch, &self->counters.pipelines, &pipeline));
  dispatch_split split;
  split_begin(&split, dispatch, self->device->max_submit_cost);
  do {
    OD_TRY(record_part(self, dispatch, placed, pipeline, &split.part));
  } while (split_next(&split));
  return OD_OK;
}

// Writes to `target` only the bytes that a shader changed in `copy`.
static od_status merge_changes(vulkan_stream *self, od_span target, od_span copy) {
  const od_vulkan *limits = &self->device->extension;
  const uint64_t word = sizeof(uint32_t), group_bytes = GROUP_SIZE * word;
  const uint64_t alignment = align_up(self->device->binding_alignment, word);
  const uint64_t skipped = target.offset % alignment;
  const uint64_t room =
      smaller(limits->max_binding_bytes, limits->max_group_counts[0] * group_bytes);
  const uint64_t step = room < 2 * alignment ? alignment : (room / alignment - 1) * alignment;
  od_vulkan_shader *shader;
  OD_TRY(shader_load(self->device, merge_code.words, merge_code.bytes, 3, &shader));
  for (uint64_t done = 0; done < target.length; done += step) {
    const uint64_t bytes = smaller(step, target.length - done), padded = align_up(bytes, word);
    const od_vulkan_binding bindings[] = {
        {{target.handle, target.offset + done - skipped, align_up(skipped + bytes, word)}, true},
        {{copy.handle, original_of(copy).offset + done, padded}, false},
        {{copy.handle, copy.offset + done, padded}, false}};
    const uint32_t range[] = {(uint32_t)skipped, (uint32_t)bytes};
    const od_vulkan_dispatch merge = {
        .struct_size = sizeof merge,
        .group_counts = {(uint32_t)(align_up(bytes, group_bytes) / group_bytes), 1, 1},
        .shader = shader,
        .bindings = bindings,
        .push_constants = range,
        .push_bytes = sizeof range};
    OD_TRY(record_dispatch(self, &merge, bindings));
  }
  return OD_OK;
}

static od_status dispatch_shader(od_stream *stream, const od_vulkan_dispatch *dispatch) {
  vulkan_stream *self = stream->handle;
  const uint32_t *groups = dispatch->group_counts;
  if (!groups[0] || !groups[1] || !groups[2]) return OD_OK;
  OD_TRY(check_dispatch(&self->device->extension, dispatch));
  const uint32_t count = dispatch->shader->binding_count;
  od_vulkan_binding placed[OD_VULKAN_MAX_BINDINGS];
  OD_TRY(place_bindings(self, dispatch->bindings, count, placed));
  OD_TRY(record_dispatch(self, dispatch, placed));
  // In reverse, so that the lowest binding wins if a span is bound as written more than once.
  for (uint32_t i = count; i-- > 0;) {
    const od_vulkan_binding *binding = &dispatch->bindings[i];
    if (binding->written && !is_bindable(self, binding->span)) {
      placed[i].span.length = binding->span.length;
      OD_TRY(needs_merge(self, dispatch->bindings, count, i)
                 ? merge_changes(self, binding->span, placed[i].span)
                 : transfer_copy(self, binding->span, placed[i].span));
    }
  }
  return OD_OK;
}

static od_status copy_span(od_stream *stream, od_span target, od_span source) {
  OD_TRY(check_span(target));
  OD_TRY(check_span(source));
  if (target.length != source.length) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot copy %" PRIu64 " bytes to a span of %" PRIu64,
                     source.length, target.length);
  }
  if (target.length && target.offset != source.offset && spans_overlap(target, source)) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot copy between spans that overlap");
  }
  return transfer_copy(stream->handle, target, source);
}

static od_status zero_span(od_stream *stream, od_span target) {
  OD_TRY(check_span(target));
  return transfer_zero(stream->handle, target);
}

static od_span fault_word(od_stream *stream) {
  return (od_span){((vulkan_stream *)stream->handle)->fault_word, 0, sizeof(uint32_t)};
}

static od_status native_commands(od_stream *stream, void **out_command_buffer) {
  enum { CALLS_PER_SUBMIT = 16 };  // What the caller's commands cost is unknown.
  vulkan_stream *self = stream->handle;
  OD_TRY(stream_make_room(self, self->device->max_submit_cost / CALLS_PER_SUBMIT));
  *out_command_buffer = stream_order_command(self, NULL, 0);
  return OD_OK;
}

static void read_counters(od_stream *stream, od_vulkan_counters *counters) {
  od_vulkan_counters current = ((const vulkan_stream *)stream->handle)->counters;
  const uint32_t size = current.struct_size = counters->struct_size;
  memset(counters, 0, size);
  memcpy(counters, &current, smaller(size, sizeof current));
}

void extension_set_functions(od_vulkan *table) {
  table->load_shader = load_shader;
  table->import_buffer = import_buffer;
  table->release_import = release_import;
  table->native_buffer = native_buffer;
  table->dispatch = dispatch_shader;
  table->copy = copy_span;
  table->zero = zero_span;
  table->fault_word = fault_word;
  table->native_commands = native_commands;
  table->read_counters = read_counters;
}

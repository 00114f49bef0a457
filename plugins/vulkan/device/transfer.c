#include "plugins/vulkan/device/transfer.h"

static od_span part_of(od_span span, uint64_t first, uint64_t length) {
  return (od_span){span.handle, span.offset + first, length};
}

static void record_copy(vulkan_stream *stream, od_span target, od_span source) {
  const od_vulkan_binding accesses[] = {{target, true}, {source, false}};
  const VkBufferCopy region = {source.offset, target.offset, target.length};
  stream->device->CmdCopyBuffer(stream_order_command(stream, accesses, 2), buffer_of(source),
                                buffer_of(target), 1, &region);
}

// With memory exhausted, results must still be able to leave the device: so rather than fail, this
// waits until it can use the first batch's buffer.
static od_status ensure_staging(vulkan_stream *stream) {
  command_batch *batch = stream_batch(stream);
  if (batch->staging) return OD_OK;
  od_status status =
      buffer_create(stream->device, STAGING_BYTES, IN_STAGING_MEMORY, &batch->staging);
  if (!status || !stream->batches[0].staging) return status;
  od_status_free(status);
  OD_TRY(stream_finish(stream));
  return stream_make_room(stream, 0);
}

// Makes room for one copy, and takes up to `bytes` of staging memory for it.
static od_status take_staging(vulkan_stream *stream, uint64_t bytes, od_span *out_span) {
  OD_TRY(stream_make_room(stream, smaller(bytes, STAGING_BYTES) * COST_PER_BYTE));
  OD_TRY(ensure_staging(stream));
  command_batch *batch = stream_batch(stream);
  *out_span = (od_span){batch->staging, batch->staged_bytes,
                        smaller(bytes, STAGING_BYTES - batch->staged_bytes)};
  // No cache line is then written by both the host and the device.
  batch->staged_bytes += align_up(out_span->length, LARGEST_ALIGNMENT);
  return OD_OK;
}

od_status transfer_upload(vulkan_stream *stream, od_span target, const void *source) {
  od_span staged = {0};
  for (uint64_t done = 0; done < target.length; done += staged.length) {
    OD_TRY(take_staging(stream, target.length - done, &staged));
    memcpy(stream_batch(stream)->staging->mapped + staged.offset, (const char *)source + done,
           staged.length);
    record_copy(stream, part_of(target, done, staged.length), staged);
  }
  return OD_OK;
}

od_status transfer_download(vulkan_stream *stream, void *target, od_span source) {
  od_span staged = {0};
  for (uint64_t done = 0; done < source.length; done += staged.length) {
    OD_TRY(take_staging(stream, source.length - done, &staged));
    command_batch *batch = stream_batch(stream);
    batch->downloads[batch->download_count++] = (pending_download){(char *)target + done, staged};
    record_copy(stream, staged, part_of(source, done, staged.length));
  }
  return OD_OK;
}

// Makes room for one command on the span's bytes from `first` on, and gives as many as a submit may
// both read and write.
static od_status take_part(vulkan_stream *stream, od_span span, uint64_t first, od_span *out_part) {
  const uint64_t byte_cost = 2 * (uint64_t)COST_PER_BYTE;
  const uint64_t most =
      align_up((stream->device->max_submit_cost + byte_cost - 1) / byte_cost, sizeof(uint32_t));
  *out_part = part_of(span, first, smaller(span.length - first, most));
  return stream_make_room(stream, out_part->length * byte_cost);
}

od_status transfer_copy(vulkan_stream *stream, od_span target, od_span source) {
  if (target.handle == source.handle && target.offset == source.offset) return OD_OK;
  od_span part = {0};
  for (uint64_t done = 0; done < target.length; done += part.length) {
    OD_TRY(take_part(stream, target, done, &part));
    record_copy(stream, part, part_of(source, done, part.length));
  }
  return OD_OK;
}

// Vulkan fills whole words only, so the bytes either side of them are uploaded.
od_status transfer_zero(vulkan_stream *stream, od_span target) {
  static const uint32_t zero = 0;
  const uint64_t head = smaller(target.length, -target.offset % sizeof zero);
  const uint64_t tail = (target.length - head) % sizeof zero;
  OD_TRY(transfer_upload(stream, part_of(target, 0, head), &zero));
  OD_TRY(transfer_upload(stream, part_of(target, target.length - tail, tail), &zero));
  const od_span words = part_of(target, head, target.length - head - tail);
  od_vulkan_binding part = {.written = true};
  for (uint64_t done = 0; done < words.length; done += part.span.length) {
    OD_TRY(take_part(stream, words, done, &part.span));
    stream->device->CmdFillBuffer(stream_order_command(stream, &part, 1), buffer_of(target),
                                  part.span.offset, part.span.length, zero);
  }
  return OD_OK;
}

#include "plugins/cuda/device/staging.h"

enum { SLOT_BYTES = 2 << 20, RING_BYTES = STAGING_SLOTS * SLOT_BYTES, PIECE_ALIGNMENT = 256 };

static char *slot_memory(const staging_ring *ring, uint64_t slot) {
  return (char *)ring->memory + slot * SLOT_BYTES;
}

static uint64_t at_most(uint64_t bytes, uint64_t limit) { return bytes < limit ? bytes : limit; }

static od_status allocate_ring(staging_ring *ring, const cuda_driver *driver) {
  for (int slot = 0; slot < STAGING_SLOTS; slot++) {
    if (ring->released[slot]) continue;
    CUevent event = NULL;
    OD_TRY(DRIVER_CALL(driver, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
    ring->released[slot] = event;
  }
  void *memory = NULL;
  OD_TRY(DRIVER_CALL(driver, cuMemHostAlloc, &memory, RING_BYTES, 0));
  ring->memory = memory;
  return OD_OK;
}

// Waits only if the device has yet to read the next slot. An event never recorded counts as
// reached.
static od_status advance(staging_ring *ring, const cuda_driver *driver, CUstream stream) {
  const int next = (ring->slot + 1) % STAGING_SLOTS;
  OD_TRY(DRIVER_CALL(driver, cuEventRecord, ring->released[ring->slot], stream));
  OD_TRY(DRIVER_CALL(driver, cuEventSynchronize, ring->released[next]));
  ring->slot = next;
  ring->used_bytes = 0;
  return OD_OK;
}

od_status staging_upload(staging_ring *ring, const cuda_driver *driver, CUstream stream,
                         CUdeviceptr target, const char *source, uint64_t bytes) {
  if (!ring->memory) OD_TRY(allocate_ring(ring, driver));
  if (ring->has_stray_writes) OD_TRY(DRIVER_CALL(driver, cuStreamSynchronize, stream));
  ring->has_stray_writes = false;
  for (uint64_t done = 0; done < bytes;) {
    if (ring->used_bytes == SLOT_BYTES) OD_TRY(advance(ring, driver, stream));
    const uint64_t piece = at_most(bytes - done, SLOT_BYTES - ring->used_bytes);
    char *staged = slot_memory(ring, (uint64_t)ring->slot) + ring->used_bytes;
    memcpy(staged, source + done, piece);
    OD_TRY(DRIVER_CALL(driver, cuMemcpyHtoDAsync, target + done, staged, piece, stream));
    ring->used_bytes += (piece + PIECE_ALIGNMENT - 1) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    done += piece;
  }
  return OD_OK;
}

// The stream's order keeps these writes behind the uploads that still read the slots.
od_status staging_download(staging_ring *ring, const cuda_driver *driver, CUstream stream,
                           char *target, CUdeviceptr source, uint64_t bytes) {
  if (!ring->memory) OD_TRY(allocate_ring(ring, driver));
  ring->has_stray_writes = true;
  for (uint64_t done = 0, queued = 0; done < bytes; done += SLOT_BYTES) {
    for (; queued < bytes && queued - done < RING_BYTES; queued += SLOT_BYTES) {
      const uint64_t slot = queued / SLOT_BYTES % STAGING_SLOTS;
      OD_TRY(DRIVER_CALL(driver, cuMemcpyDtoHAsync, slot_memory(ring, slot), source + queued,
                         at_most(bytes - queued, SLOT_BYTES), stream));
      OD_TRY(DRIVER_CALL(driver, cuEventRecord, ring->released[slot], stream));
    }
    const uint64_t slot = done / SLOT_BYTES % STAGING_SLOTS;
    OD_TRY(DRIVER_CALL(driver, cuEventSynchronize, ring->released[slot]));
    memcpy(target + done, slot_memory(ring, slot), at_most(bytes - done, SLOT_BYTES));
  }
  ring->has_stray_writes = false;
  ring->used_bytes = 0;
  return OD_OK;
}

void staging_free(staging_ring *ring, const cuda_driver *driver) {
  if (ring->memory) (void)driver->cuMemFreeHost(ring->memory);
  for (int slot = 0; slot < STAGING_SLOTS; slot++) {
    if (ring->released[slot]) (void)driver->cuEventDestroy(ring->released[slot]);
  }
}

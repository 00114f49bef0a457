// A device's callbacks, called directly, and compared with a model of its memory on the host.
#include <inttypes.h>

#include "sdk/conformance/cases/draw.h"
#include "sdk/conformance/checks/jobs.h"
#include "sdk/conformance/checks/leaks.h"
#include "sdk/conformance/host/guard.h"
#include "sdk/conformance/host/subject.h"

enum {
  BLOCK_COUNT = 3,
  BLOCK_BYTES = 1 << 16,
  SINGLE_TRANSFERS = 90,
  QUEUED_TRANSFERS = 200,
  EVENT_ROUNDS = 8,
  MOST_FAILED_ALLOCATIONS = 200
};

typedef struct bench {
  const od_device_def *def;
  void *device;
  void *streams[2];
  void *blocks[BLOCK_COUNT];
  uint8_t model[BLOCK_COUNT][BLOCK_BYTES];
  uint64_t random;
  char last_transfer[96];
} bench;

// Calls one of the device's callbacks, with its allocations watched.
#define CALL(self, callback, ...) \
  (heap_enter(PHASE_DEVICE), after_call((self)->def->callback((self)->device, __VA_ARGS__)))

static od_status after_call(od_status status) {
  heap_enter(PHASE_NONE);
  return status;
}

static od_span span_of(const bench *self, int block, uint64_t offset, uint64_t length) {
  return (od_span){self->blocks[block], offset, length};
}

static od_status synchronize(bench *self, int stream) {
  uint32_t fault = 0;
  OD_TRY(CALL(self, synchronize, self->streams[stream], &fault));
  return fault ? od_errorf(OD_INTERNAL, "it reported fault %u, which nothing raised", fault)
               : OD_OK;
}

static guarded *take_host_side(uint64_t bytes, const char *name) {
  return guard_take((guard_request){bytes, 1, 0xa5, current_job->check, name, -1});
}

// The source is spoilt as soon as the call returns, which the contract allows.
static od_status upload(bench *self, int stream, int block, uint64_t offset, uint64_t length) {
  guarded *memory = take_host_side(length, "an upload's source");
  uint8_t *source = guard_data(memory);
  for (uint64_t i = 0; i < length; i++) source[i] = (uint8_t)random_next(&self->random) | 1;
  memcpy(&self->model[block][offset], source, length);
  od_status status =
      CALL(self, upload, self->streams[stream], span_of(self, block, offset, length), source);
  memset(source, 0xee, length);
  guard_release(memory);
  return status;
}

static od_status transfer(bench *self, int stream, int kind) {
  static const char *const names[] = {"an upload", "a copy", "a zeroing"};
  uint64_t *random = &self->random;
  const int block = (int)random_between(random, 0, BLOCK_COUNT - 1);
  const int other = (block + 1) % BLOCK_COUNT;
  const int64_t longest = (int64_t)1 << random_between(random, 1, 15);
  const uint64_t length = (uint64_t)random_between(random, 1, longest);
  const uint64_t offset = (uint64_t)random_between(random, 0, BLOCK_BYTES - (int64_t)length);
  const uint64_t from = (uint64_t)random_between(random, 0, BLOCK_BYTES - (int64_t)length);
  const od_span target = span_of(self, block, offset, length);
  snprintf(self->last_transfer, sizeof self->last_transfer,
           "after %s of %" PRIu64 " bytes at offset %" PRIu64 " of block %d", names[kind], length,
           offset, block);
  if (kind == 0) return upload(self, stream, block, offset, length);
  if (kind == 1) {
    memcpy(&self->model[block][offset], &self->model[other][from], length);
    return CALL(self, copy, self->streams[stream], target, span_of(self, other, from, length));
  }
  memset(&self->model[block][offset], 0, length);
  return CALL(self, zero, self->streams[stream], target);
}

static void require_bytes(const uint8_t *got, const uint8_t *want, uint64_t length, int block,
                          uint64_t offset) {
  for (uint64_t i = 0; i < length; i++) {
    if (got[i] == want[i]) continue;
    job_fail(current_job->check, "byte %" PRIu64 " of block %d came back as 0x%02x, not 0x%02x",
             offset + i, block, got[i], want[i]);
  }
}

// Downloads each block, or with `in_pieces` the two parts of it, and waits once for all of them.
static void verify(bench *self, int stream, bool in_pieces) {
  guarded *pieces[BLOCK_COUNT][2] = {{0}};
  const uint64_t cut = in_pieces ? (uint64_t)random_between(&self->random, 1, BLOCK_BYTES - 1) : 0;
  const uint64_t offsets[] = {0, cut}, lengths[] = {cut, BLOCK_BYTES - cut};
  for (int block = 0; block < BLOCK_COUNT; block++) {
    for (int part = !in_pieces; part < 2; part++) {
      pieces[block][part] = take_host_side(lengths[part], "a download's target");
      must(CALL(self, download, self->streams[stream], guard_data(pieces[block][part]),
                span_of(self, block, offsets[part], lengths[part])));
    }
  }
  must(synchronize(self, stream));
  for (int block = 0; block < BLOCK_COUNT; block++) {
    for (int part = !in_pieces; part < 2; part++) {
      require_bytes(guard_data(pieces[block][part]), &self->model[block][offsets[part]],
                    lengths[part], block, offsets[part]);
      guard_release(pieces[block][part]);
    }
  }
}

static void require_refusal(bench *self) {
  const uint64_t absurd = (uint64_t)1 << 60;
  if (self->def->max_allocation && self->def->max_allocation < absurd) return;
  job_enter(CHECK_DEVICE_MEMORY, "when it was asked for an exbibyte");
  void *handle = NULL;
  od_status status = CALL(self, allocate, absurd, &handle);
  if (od_status_code(status) != OD_RESOURCE_EXHAUSTED) {
    job_fail(CHECK_DEVICE_MEMORY, "it answered %s, not RESOURCE_EXHAUSTED",
             od_code_name(od_status_code(status)));
  }
  od_status_free(status);
}

// One block alone first, so that a broken transfer is not taken for blocks that overlap.
static void check_memory(bench *self) {
  job_enter(CHECK_DEVICE_MEMORY, "");
  for (int i = 0; i < BLOCK_COUNT; i++) must(CALL(self, allocate, BLOCK_BYTES, &self->blocks[i]));
  job_enter(CHECK_DEVICE_COPIES, "after an upload whose source was reused once the call returned");
  for (int block = 0; block < BLOCK_COUNT; block++) {
    static uint8_t back[BLOCK_BYTES];
    must(upload(self, 0, block, 0, BLOCK_BYTES));
    must(synchronize(self, 0));
    must(CALL(self, download, self->streams[0], back, span_of(self, block, 0, BLOCK_BYTES)));
    must(synchronize(self, 0));
    require_bytes(back, self->model[block], BLOCK_BYTES, block, 0);
  }
  job_enter(CHECK_DEVICE_MEMORY, "after other blocks were written");
  verify(self, 0, false);
  require_refusal(self);
}

static void check_copies(bench *self) {
  for (int i = 0; i < SINGLE_TRANSFERS; i++) {
    job_enter(CHECK_DEVICE_COPIES, "");
    must(transfer(self, 0, i % 3));
    job_enter(CHECK_DEVICE_COPIES, self->last_transfer);
    must(synchronize(self, 0));
    verify(self, 0, true);
  }
}

static void queue_transfers(bench *self, int stream, int count) {
  while (count--) must(transfer(self, stream, (int)random_between(&self->random, 0, 2)));
}

static void check_order(bench *self) {
  job_enter(CHECK_STREAM_ORDER, "after many transfers without a wait between them");
  queue_transfers(self, 0, QUEUED_TRANSFERS);
  if (self->def->flush) must(CALL(self, flush, self->streams[0]));
  queue_transfers(self, 0, QUEUED_TRANSFERS / 10);
  verify(self, 0, true);
}

static bool is_reached(bench *self, void *event) {
  uint8_t reached = 0;
  must(CALL(self, event_query, event, &reached));
  return reached;
}

// The other stream reads what the first has written, so only the event can order the two.
static void check_event(bench *self, int way) {
  static const char *const activities[] = {
      "on another stream that had waited for an event",
      "on another stream, after the host had waited for an event",
      "on another stream, after an event had been reached"};
  job_enter(CHECK_EVENTS, activities[way]);
  queue_transfers(self, 0, QUEUED_TRANSFERS / 10);
  void *event;
  must(CALL(self, event_record, self->streams[0], &event));
  if (way == 0) must(CALL(self, stream_wait, self->streams[1], event));
  // A device need not make progress until something waits.
  if (way == 1 || (way == 2 && !is_reached(self, event)))
    must(CALL(self, event_synchronize, event));
  if (way && !is_reached(self, event))
    job_fail(CHECK_EVENTS, "the event says that it is not reached");
  self->def->event_destroy(self->device, event);
  verify(self, 1, false);
  must(synchronize(self, 0));
}

static od_status use_briefly(bench *self, void *stream, void *block) {
  static uint8_t bytes[64];
  const od_span first = {block, 0, sizeof bytes}, second = {block, sizeof bytes, sizeof bytes};
  OD_TRY(CALL(self, upload, stream, first, bytes));
  OD_TRY(CALL(self, copy, stream, second, first));
  OD_TRY(CALL(self, zero, stream, first));
  OD_TRY(CALL(self, download, stream, bytes, second));
  void *event;
  OD_TRY(CALL(self, event_record, stream, &event));
  self->def->event_destroy(self->device, event);
  return OD_OK;
}

typedef struct lifetime {
  bench *bench;
  int64_t failing_allocation;
  bool has_failed;
} lifetime;

// Makes a stream, a block and an event, and destroys them.
static void live_once(void *untyped) {
  lifetime *life = untyped;
  bench *self = life->bench;
  void *stream, *block;
  uint32_t fault = 0;
  heap_fail_allocation(life->failing_allocation);
  od_status status = CALL(self, stream_create, &stream);
  if (!status) {
    status = CALL(self, allocate, BLOCK_BYTES, &block);
    const bool has_block = !status;
    if (has_block) status = use_briefly(self, stream, block);
    od_status_free(CALL(self, synchronize, stream, &fault));
    if (has_block) self->def->free(self->device, block);
    self->def->stream_destroy(self->device, stream);
  }
  life->has_failed = heap_fail_allocation(0);
  if (od_status_code(status) != OD_RESOURCE_EXHAUSTED) must(status);
  od_status_free(status);
}

static void check_lifetimes(bench *self) {
  lifetime life = {.bench = self};
  job_enter(CHECK_LEAKS, "when a stream, a block and an event were made and destroyed");
  do {
    const holdings before = holdings_now(NULL);
    live_once(&life);
    require_no_leak(before, NULL, live_once, &life);
    job_enter(CHECK_ALLOCATIONS, "when an allocation of the device failed");
    job_blame(CHECK_ALLOCATIONS);
  } while ((life.has_failed || !life.failing_allocation) && !job_waives(CHECK_ALLOCATIONS) &&
           ++life.failing_allocation <= MOST_FAILED_ALLOCATIONS);
  job_blame(CHECK_COUNT);
}

void check_device(const settings *given) {
  static bench self;
  subject plugin;
  job_enter(CHECK_LOAD, "when the device was opened");
  must(subject_open(given, &plugin));
  if (current_job->index >= plugin.device_count) job_fail(CHECK_RELOAD, "it lacks that device");
  self.def = &plugin.devices[current_job->index];
  self.device = self.def->user_data;
  self.random = given->seed;
  od_status status = self.def->open ? self.def->open(self.device) : OD_OK;
  if (od_status_code(status) == OD_UNAVAILABLE) job_end(VERDICT_UNAVAILABLE, "%s", status->message);
  must(status);
  for (int i = 0; i < 2; i++) must(CALL(&self, stream_create, &self.streams[i]));
  check_memory(&self);
  check_copies(&self);
  check_order(&self);
  for (int i = 0; i < 3 * EVENT_ROUNDS; i++) check_event(&self, i % 3);
  check_lifetimes(&self);
  job_enter(CHECK_RELOAD, "when the device was closed");
  for (int i = 0; i < BLOCK_COUNT; i++) self.def->free(self.device, self.blocks[i]);
  for (int i = 0; i < 2; i++) self.def->stream_destroy(self.device, self.streams[i]);
  subject_close(&plugin);
}

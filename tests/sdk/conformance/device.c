// A device that does its queued work only when something waits for it, and a kernel on it.
#include "opdock/device.h"

#include "tests/sdk/conformance/fault.h"

enum { QUEUE_LENGTH = 512 };

// A null source means zeros.
typedef struct command {
  char *target;
  const char *source;
  uint64_t bytes;
  char *staging;
} command;

typedef struct queue {
  int count;
  command commands[QUEUE_LENGTH];
} queue;

static char *at(od_span span) { return (char *)span.handle + span.offset; }

static void drain(queue *stream) {
  const bool reverses = HAS("reorders") && stream->count > 16;
  for (int i = 0; i < stream->count; i++) {
    const command *next = &stream->commands[reverses ? stream->count - 1 - i : i];
    if (next->source) {
      memcpy(next->target, next->source, next->bytes);
    } else {
      memset(next->target, 0, next->bytes);
    }
    free(next->staging);
  }
  stream->count = 0;
}

static od_status push(queue *stream, command added) {
  if (stream->count == QUEUE_LENGTH) drain(stream);
  stream->commands[stream->count++] = added;
  return OD_OK;
}

static od_status allocate(void *device, uint64_t bytes, void **out_handle) {
  (void)device;
  static char only_block[1 << 22];
  *out_handle = HAS("blocks_overlap") && bytes <= sizeof only_block ? only_block : malloc(bytes);
  if (HAS("never_out_of_memory") && bytes >> 40) return OD_OK;
  return *out_handle ? OD_OK : od_out_of_memory();
}

static void free_block(void *device, void *handle) {
  (void)device;
  if (!HAS("blocks_overlap")) free(handle);
}

static od_status create_stream(void *device, void **out_stream) {
  (void)device;
  *out_stream = calloc(1, sizeof(queue));
  return *out_stream ? OD_OK : od_out_of_memory();
}

static void destroy_stream(void *device, void *stream) {
  (void)device;
  if (!HAS("leaks_stream")) free(stream);
}

static od_status upload(void *device, void *stream, od_span target, const void *source) {
  (void)device;
  char *staging = malloc(target.length);
  if (!staging) return od_out_of_memory();
  memcpy(staging, source, target.length);
  return push(stream, (command){at(target), HAS("uploads_late") ? source : staging, target.length,
                                staging});
}

static od_status copy(void *device, void *stream, od_span target, od_span source) {
  (void)device;
  if (HAS("ignores_offset")) source.offset = 0;
  return push(stream, (command){at(target), at(source), target.length, NULL});
}

static od_status zero(void *device, void *stream, od_span target) {
  (void)device;
  if (HAS("zeroes_whole_words")) target.length += target.offset % 4, target.offset &= ~(uint64_t)3;
  return push(stream, (command){at(target), NULL, target.length, NULL});
}

static od_status download(void *device, void *stream, void *target, od_span source) {
  (void)device;
  return push(stream, (command){target, at(source), source.length, NULL});
}

static od_status synchronize(void *device, void *stream, uint32_t *out_fault) {
  (void)device, (void)out_fault;
  drain(stream);
  return OD_OK;
}

// An event is its stream.
static od_status record(void *device, void *stream, void **out_event) {
  (void)device;
  *out_event = stream;
  return OD_OK;
}

static od_status query(void *device, void *event, uint8_t *out_reached) {
  (void)device;
  *out_reached = HAS("event_is_early") || !((queue *)event)->count;
  return OD_OK;
}

static od_status await(void *device, void *event) { return synchronize(device, event, NULL); }

static od_status await_on_stream(void *device, void *stream, void *event) {
  (void)stream;
  return HAS("does_not_wait") ? OD_OK : await(device, event);
}

static void drop_event(void *device, void *event) { (void)device, (void)event; }

static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data, (void)out_state;
  return od_register_device(registrar, &(od_device_def){.struct_size = sizeof(od_device_def),
                                                        .kind = "queue",
                                                        .description = "A <queue> & \"more\"",
                                                        .alignment = 4,
                                                        .memory_bytes = 1 << 28,
                                                        .stream_wait = await_on_stream,
                                                        .event_destroy = drop_event,
                                                        .event_synchronize = await,
                                                        .event_query = query,
                                                        .event_record = record,
                                                        .synchronize = synchronize,
                                                        .download = download,
                                                        .zero = zero,
                                                        .copy = copy,
                                                        .upload = upload,
                                                        .stream_destroy = destroy_stream,
                                                        .stream_create = create_stream,
                                                        .free = free_block,
                                                        .allocate = allocate});
}

static int64_t offset_of(const od_tensor *tensor, int64_t index) {
  int64_t offset = 0;
  for (int64_t axis = tensor->rank - 1; axis >= 0; index /= tensor->dims[axis--]) {
    offset += index % tensor->dims[axis] * tensor->strides[axis];
  }
  return offset;
}

static od_status negate(void *kernel, od_compute *call) {
  (void)kernel;
  if (!HAS("kernel_jumps_the_queue")) drain(call->stream->handle);
  float *x = (float *)at(call->inputs[0]->span), *y = (float *)at(call->outputs[0]->span);
  const int64_t count = call->inputs[0]->count;
  for (int64_t i = 0; i < count; i++) {
    y[i] = -x[HAS("kernel_ignores_strides") ? i : offset_of(call->inputs[0], i)];
  }
  if (HAS("kernel_overruns")) y[count] = 0;
  if (HAS("kernel_changes_input")) x[0] = 77;
  return OD_OK;
}

OD_KERNEL("Neg", "queue", "T: float32", OD_PRIORITY_DEFAULT, .compute = negate,
          .flags = OD_KERNEL_STRIDED_DEVICE_INPUTS);
OD_DEVICE_KIND("queue");
OD_PLUGIN_WITH_STATE("queue", "1.0.0", init, NULL, 0);

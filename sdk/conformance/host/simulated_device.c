#include "sdk/conformance/host/simulated_device.h"

// A handle is the block's address with every bit inverted.
static void *inverted(void *pointer) {
  return (void *)~(uintptr_t)pointer;  // NOLINT(performance-no-int-to-ptr)
}

static char *bytes_of(od_span span) { return (char *)inverted(span.handle) + span.offset; }

static od_status allocate(void *device, uint64_t bytes, void **out_handle) {
  (void)device;
  void *block = malloc(bytes);
  *out_handle = inverted(block);
  return block ? OD_OK : od_out_of_memory();  // NOLINT(clang-analyzer-unix.Malloc)
}

static void free_block(void *device, void *handle) {
  (void)device;
  free(inverted(handle));
}

// Work is done at once, so streams and events need no state.
static od_status make_stream(void *device, void **out_stream) {
  *out_stream = device;
  return OD_OK;
}

static od_status record(void *device, void *stream, void **out_event) {
  (void)stream;
  return make_stream(device, out_event);
}

static void drop(void *device, void *object) { (void)device, (void)object; }

static od_status await(void *device, void *object) {
  drop(device, object);
  return OD_OK;
}

static od_status await_on_stream(void *device, void *stream, void *event) {
  (void)event;
  return await(device, stream);
}

static od_status synchronize(void *device, void *stream, uint32_t *out_fault) {
  *out_fault = 0;
  return await(device, stream);
}

static od_status query(void *device, void *event, uint8_t *out_reached) {
  *out_reached = 1;
  return await(device, event);
}

static od_status download(void *device, void *stream, void *target, od_span source) {
  memcpy(target, bytes_of(source), source.length);
  return await(device, stream);
}

static od_status upload(void *device, void *stream, od_span target, const void *source) {
  memcpy(bytes_of(target), source, target.length);
  return await(device, stream);
}

static od_status copy(void *device, void *stream, od_span target, od_span source) {
  return download(device, stream, bytes_of(target), source);
}

static od_status zero(void *device, void *stream, od_span target) {
  memset(bytes_of(target), 0, target.length);
  return await(device, stream);
}

const od_device_def simulated_device = {.struct_size = sizeof(od_device_def),
                                        .kind = SIMULATED_DEVICE,
                                        .description = "The conformance runner's own",
                                        .memory_bytes = 1 << 30,
                                        .alignment = 64,
                                        .user_data = (void *)&simulated_device,
                                        .allocate = allocate,
                                        .free = free_block,
                                        .stream_create = make_stream,
                                        .stream_destroy = drop,
                                        .event_record = record,
                                        .event_query = query,
                                        .event_synchronize = await,
                                        .event_destroy = drop,
                                        .stream_wait = await_on_stream,
                                        .synchronize = synchronize,
                                        .download = download,
                                        .upload = upload,
                                        .copy = copy,
                                        .zero = zero};

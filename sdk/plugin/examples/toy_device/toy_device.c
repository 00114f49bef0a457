// The least that a new kind of device needs. Its memory is the host's, and its work is done by the
// time that a call returns. Its only kernel is Neg, so `--device toy` runs the rest on the CPU.
#include <opdock/device.h>
#include <opdock/plugin.h>

// Only this plugin knows what a handle is. Here it is a block from malloc.
static void *address_of(od_span span) { return (char *)span.handle + span.offset; }

static od_status allocate(void *device, uint64_t bytes, void **out_handle) {
  (void)device;
  *out_handle = malloc(bytes);
  return *out_handle ? OD_OK : od_out_of_memory();
}

static void release(void *device, void *handle) {
  (void)device;
  free(handle);
}

// A real device would make a queue, to which the next four functions add their work.
static od_status make_stream(void *device, void **out_stream) {
  return allocate(device, 1, out_stream);
}

static od_status upload(void *device, void *stream, od_span target, const void *source) {
  (void)device, (void)stream;
  memcpy(address_of(target), source, target.length);
  return OD_OK;
}

static od_status copy(void *device, void *stream, od_span target, od_span source) {
  return upload(device, stream, target, address_of(source));
}

static od_status download(void *device, void *stream, void *target, od_span source) {
  return copy(device, stream, (od_span){target, 0, source.length}, source);
}

static od_status zero(void *device, void *stream, od_span target) {
  (void)device, (void)stream;
  memset(address_of(target), 0, target.length);
  return OD_OK;
}

static od_status synchronize(void *device, void *stream, uint32_t *out_fault) {
  (void)device, (void)stream, (void)out_fault;
  return OD_OK;
}

// With no work ever pending, an event is reached as soon as it is recorded.
static od_status record_event(void *device, void *stream, void **out_event) {
  (void)stream;
  return allocate(device, 1, out_event);
}

static od_status query_event(void *device, void *event, uint8_t *out_reached) {
  (void)device, (void)event;
  *out_reached = 1;
  return OD_OK;
}

static od_status await_event(void *device, void *event) { return synchronize(device, event, NULL); }

static od_status wait_on_stream(void *device, void *stream, void *event) {
  (void)stream;
  return await_event(device, event);
}

static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data, (void)out_state;
  const od_device_def def = {.struct_size = sizeof def,
                             .kind = "toy",
                             .description = "A \"toy\"",
                             .memory_bytes = 1 << 30,
                             .alignment = 16,
                             .allocate = allocate,
                             .free = release,
                             .stream_create = make_stream,
                             .stream_destroy = release,
                             .upload = upload,
                             .copy = copy,
                             .zero = zero,
                             .download = download,
                             .synchronize = synchronize,
                             .event_record = record_event,
                             .event_query = query_event,
                             .event_synchronize = await_event,
                             .stream_wait = wait_on_stream,
                             .event_destroy = release};
  return od_register_device(registrar, &def);
}

// The op, with its shape function, is a standard one. The core has copied the input here.
static od_status negate(void *kernel, od_compute *call) {
  (void)kernel;
  const float *x = address_of(call->inputs[0]->span);
  float *y = address_of(call->outputs[0]->span);
  for (int64_t i = 0; i < call->inputs[0]->count; i++) y[i] = -x[i];
  return OD_OK;
}

OD_KERNEL("Neg", "toy", "T: float32", OD_PRIORITY_DEFAULT, .compute = negate);
OD_DEVICE_KIND("toy");  // So that asking for the device loads the plugin.
OD_PLUGIN_WITH_STATE("toy", "1.0.0", init, NULL, 0);

#include "tests/core/lazy_device.h"

namespace odtest {
namespace {

using Block = std::vector<char>;

struct Event {
  LazyStream *stream;
  uint64_t position;
};

LazyDevice &Device(void *device) { return **static_cast<std::shared_ptr<LazyDevice> *>(device); }

od_status Enqueue(void *stream, std::function<void()> work) {
  static_cast<LazyStream *>(stream)->queue.push_back(std::move(work));
  return OD_OK;
}

void AddMemoryCallbacks(od_device_def *def) {
  def->allocate = [](void *device, uint64_t bytes, void **out_handle) {
    if (bytes > Device(device).capacity - Device(device).allocated) {
      return od_errorf(OD_RESOURCE_EXHAUSTED, "no room");
    }
    Device(device).allocated += bytes;
    *out_handle = new Block(bytes);
    return OD_OK;
  };
  def->free = [](void *device, void *handle) {
    Device(device).allocated -= static_cast<Block *>(handle)->size();
    delete static_cast<Block *>(handle);
  };
  def->upload = [](void *device, void *stream, od_span target, const void *source) {
    Device(device).uploads++;
    const std::string bytes(static_cast<const char *>(source), target.length);
    return Enqueue(stream, [=] { bytes.copy(AddressOf(target), target.length); });
  };
  def->copy = [](void *, void *stream, od_span target, od_span source) {
    return Enqueue(stream, [=] { memcpy(AddressOf(target), AddressOf(source), source.length); });
  };
  def->zero = [](void *, void *stream, od_span target) {
    return Enqueue(stream, [=] { memset(AddressOf(target), 0, target.length); });
  };
  def->download = [](void *, void *stream, void *target, od_span source) {
    return Enqueue(stream, [=] { memcpy(target, AddressOf(source), source.length); });
  };
}

void AddStreamCallbacks(od_device_def *def) {
  def->stream_create = [](void *, void **out_stream) {
    *out_stream = new LazyStream;
    return OD_OK;
  };
  def->stream_destroy = [](void *, void *stream) { delete static_cast<LazyStream *>(stream); };
  def->synchronize = [](void *device, void *handle, uint32_t *out_fault) {
    auto *stream = static_cast<LazyStream *>(handle);
    Device(device).waits++;
    stream->RunUntil(stream->End());
    std::swap(*out_fault, stream->fault);
    return Device(device).is_lost ? od_errorf(OD_UNAVAILABLE, "the device is lost") : OD_OK;
  };
  def->event_record = [](void *, void *handle, void **out_event) {
    auto *stream = static_cast<LazyStream *>(handle);
    *out_event = new Event{stream, stream->End()};
    return OD_OK;
  };
  def->event_query = [](void *, void *handle, uint8_t *out_reached) {
    const auto *event = static_cast<Event *>(handle);
    *out_reached = event->stream->finished >= event->position;
    return OD_OK;
  };
  def->event_synchronize = [](void *, void *handle) {
    const auto *event = static_cast<Event *>(handle);
    event->stream->RunUntil(event->position);
    return OD_OK;
  };
  def->stream_wait = [](void *, void *stream, void *handle) {
    return Enqueue(stream, [event = *static_cast<Event *>(handle)] {
      event.stream->RunUntil(event.position);
    });
  };
  def->event_destroy = [](void *, void *event) { delete static_cast<Event *>(event); };
}

}  // namespace

void LazyStream::RunUntil(uint64_t position) {
  while (finished < position) {
    const std::function<void()> work = std::move(queue.front());
    queue.pop_front();
    finished++;
    work();
  }
}

char *AddressOf(od_span span) { return &static_cast<Block *>(span.handle)->at(span.offset); }

std::shared_ptr<LazyDevice> AddLazyDevice(const Context &context) {
  auto device = std::make_shared<LazyDevice>();
  od_device_def def = {sizeof def, "lazy", "A lazy device", device->capacity};
  def.user_data = new std::shared_ptr<LazyDevice>(device);
  def.release = [](void *shared) { delete static_cast<std::shared_ptr<LazyDevice> *>(shared); };
  AddMemoryCallbacks(&def);
  AddStreamCallbacks(&def);
  Require(od_context_register_device(context.get(), &def));
  return device;
}

}  // namespace odtest

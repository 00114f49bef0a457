// Streams and events. Work runs only when something waits for it, so a missing wait shows.
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "tests/plugins/cuda/driver/machine.h"

struct CUstream_st {
  CUcontext context = nullptr;
  std::deque<std::function<CUresult()>> queue;
  uint64_t started = 0;  // How much work has left the queue.

  uint64_t End() const { return started + queue.size(); }

  // A lost device drops its work.
  void RunUntil(uint64_t end) {
    if (started >= end) return;
    const test_driver::DeviceAccess access;
    while (started < end) {
      const std::function<CUresult()> work = std::move(queue.front());
      queue.pop_front();
      started++;
      const CUresult result = context->sticky_error == CUDA_SUCCESS ? work() : CUDA_SUCCESS;
      if (result != CUDA_SUCCESS) context->sticky_error = result;
    }
  }
};

// A place in a stream; or in none, and then it counts as reached.
struct CUevent_st {
  std::shared_ptr<CUstream_st> stream;
  uint64_t end = 0;

  bool IsReached() const { return !stream || stream->started >= end; }
  void Wait() const {
    if (stream) stream->RunUntil(end);
  }
};

namespace test_driver {
namespace {

// Never destroyed, because a host may release things while it exits.
auto &streams = *new std::map<CUstream, std::shared_ptr<CUstream_st>>;
auto &events = *new std::map<CUevent, std::unique_ptr<CUevent_st>>;

// There is no default stream.
bool IsOwnStream(CUstream stream) {
  return streams.count(stream) && stream->context == CurrentContext();
}

}  // namespace

CUresult Enqueue(CUstream stream, std::function<CUresult()> work) {
  if (!IsOwnStream(stream)) return CUDA_ERROR_INVALID_HANDLE;
  stream->queue.push_back(std::move(work));
  return CUDA_SUCCESS;
}

}  // namespace test_driver

using namespace test_driver;

CUresult test_driver_enqueue(CUstream stream, void (*work)(const void *data), const void *data,
                             size_t bytes) {
  BEGIN_CALL(kContext);
  const char *first = static_cast<const char *>(data);
  return Enqueue(stream, [work, copy = std::vector<char>(first, first + bytes)] {
    work(copy.data());
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
  BEGIN_CALL(kContext);
  if (Flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  const auto stream = std::make_shared<CUstream_st>();
  stream->context = CurrentContext();
  *phStream = stream.get();
  streams[*phStream] = stream;
  CountObjects(1);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
  BEGIN_RELEASE();
  if (!IsOwnStream(hStream)) return CUDA_ERROR_INVALID_HANDLE;
  hStream->RunUntil(hStream->End());
  streams.erase(hStream);
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
  BEGIN_CALL(kContext);
  if (!IsOwnStream(hStream)) return CUDA_ERROR_INVALID_HANDLE;
  hStream->RunUntil(hStream->End());
  return hStream->context->sticky_error;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags) {
  BEGIN_CALL(kContext);
  if (Flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (!events.count(hEvent)) return CUDA_ERROR_INVALID_HANDLE;
  return Enqueue(hStream, [place = *hEvent] {
    place.Wait();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int /*Flags*/) {
  BEGIN_CALL(kContext);
  auto event = std::make_unique<CUevent_st>();
  *phEvent = event.get();
  events[*phEvent] = std::move(event);
  CountObjects(1);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
  BEGIN_RELEASE();
  if (events.erase(hEvent) == 0) return CUDA_ERROR_INVALID_HANDLE;
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  BEGIN_CALL(kContext);
  if (!events.count(hEvent) || !IsOwnStream(hStream)) return CUDA_ERROR_INVALID_HANDLE;
  *hEvent = {streams[hStream], hStream->End()};
  return CUDA_SUCCESS;
}

// Each query lets one piece of work run, so that a host that polls gets to the end.
CUresult cuEventQuery(CUevent hEvent) {
  BEGIN_CALL(kContext);
  if (!events.count(hEvent)) return CUDA_ERROR_INVALID_HANDLE;
  if (hEvent->IsReached()) return CUDA_SUCCESS;
  hEvent->stream->RunUntil(hEvent->stream->started + 1);
  return CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent hEvent) {
  BEGIN_CALL(kContext);
  if (!events.count(hEvent)) return CUDA_ERROR_INVALID_HANDLE;
  hEvent->Wait();
  return CurrentContext()->sticky_error;
}

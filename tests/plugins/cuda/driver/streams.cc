// Streams and events. Work runs only when something waits for it, so a missing wait shows.
#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tests/plugins/cuda/driver/machine.h"

struct CUuserObject_st {
  CUhostFn destroy;
  void *data;
};

struct CUgraph_st {
  uint64_t capture_id = 0;
  std::vector<std::function<CUresult()>> work;
  std::vector<std::unique_ptr<CUuserObject_st>> user_objects;
};

struct CUgraphExec_st {
  std::vector<std::function<CUresult()>> work;
};

struct CUstream_st {
  CUcontext context = nullptr;
  std::deque<std::function<CUresult()>> queue;
  uint64_t started = 0;  // How much work has left the queue.
  CUgraph captured = nullptr;
  bool is_capture_invalid = false;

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

auto &default_streams = *new std::map<CUcontext, std::shared_ptr<CUstream_st>>;

thread_local CUstream capturing_stream;  // Unless its capture is relaxed.
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Null unless it is of the current context. No stream synchronizes with the default one.
std::shared_ptr<CUstream_st> Find(CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY) {
    auto &found = default_streams[CurrentContext()];
    if (!found) (found = std::make_shared<CUstream_st>())->context = CurrentContext();
    return found;
  }
  return streams.count(stream) && stream->context == CurrentContext() ? streams[stream] : nullptr;
}

// For what a capture does not allow, and does not survive.
CUresult RequireRunning(CUstream stream) {
  if (!Find(stream)) return CUDA_ERROR_INVALID_HANDLE;
  if (!Find(stream)->captured) return CUDA_SUCCESS;
  Find(stream)->is_capture_invalid = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

}  // namespace

CUresult RequireNoStrictCapture() {
  if (!capturing_stream || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  capturing_stream->is_capture_invalid = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult Enqueue(CUstream stream, std::function<CUresult()> work) {
  const auto found = Find(stream);
  if (!found) return CUDA_ERROR_INVALID_HANDLE;
  if (found->captured) {
    found->captured->work.push_back(std::move(work));
  } else {
    found->queue.push_back(std::move(work));
  }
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

void test_driver_begin_capture(CUstream stream) {
  const Call call(__func__, Call::kNothing);
  static uint64_t captures;
  stream->captured = new CUgraph_st;
  stream->captured->capture_id = captures++;
  capturing_stream = stream;
}

CUgraph test_driver_take_graph(CUstream stream) {
  const Call call(__func__, Call::kNothing);
  if (capturing_stream == stream) capturing_stream = nullptr;
  CUgraph graph = std::exchange(stream->captured, nullptr);
  if (!std::exchange(stream->is_capture_invalid, false)) return graph;
  test_driver_destroy_graph(graph);
  return nullptr;
}

void test_driver_replay(CUgraph graph, CUstream stream) {
  const Call call(__func__, Call::kNothing);
  stream->queue.insert(stream->queue.end(), graph->work.begin(), graph->work.end());
}

void test_driver_destroy_graph(CUgraph graph) {
  for (const auto &object : graph->user_objects) object->destroy(object->data);
  delete graph;
}

int test_driver_end_capture(CUstream stream, int replays) {
  CUgraph graph = test_driver_take_graph(stream);
  if (!graph) return -1;
  for (int i = 0; i < replays; i++) test_driver_replay(graph, stream);
  const int length = static_cast<int>(graph->work.size());
  test_driver_destroy_graph(graph);
  return length;
}

// CUDA 13's header no longer declares this version, but its driver still has it.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream hStream,
                                              CUstreamCaptureStatus *captureStatus_out,
                                              cuuint64_t *id_out, CUgraph *graph_out,
                                              const CUgraphNode **, size_t *) {
  if (const CUresult error = cuStreamIsCapturing(hStream, captureStatus_out)) return error;
  BEGIN_CALL(kContext);
  *graph_out = Find(hStream)->captured;
  if (*graph_out) *id_out = (*graph_out)->capture_id;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

// A user object has one reference here, which must be moved to a graph.
CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned int initialRefcount, unsigned int flags) {
  BEGIN_CALL(kContext);
  if (initialRefcount != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
    return CUDA_ERROR_INVALID_VALUE;
  *object_out = new CUuserObject_st{destroy, ptr};
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                 unsigned int flags) {
  BEGIN_CALL(kContext);
  if (count != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE) return CUDA_ERROR_INVALID_VALUE;
  graph->user_objects.emplace_back(object);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  BEGIN_CALL(kContext);
  if (!streams.count(hStream) || !Find(hStream)) return CUDA_ERROR_INVALID_HANDLE;
  if (hStream->captured) return CUDA_ERROR_ILLEGAL_STATE;
  CUstream strict = capturing_stream;
  test_driver_begin_capture(hStream);
  if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) capturing_stream = strict;
  return CUDA_SUCCESS;
}

// The capture ends even if the call fails.
CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  const Call call(__func__, Call::kContext);
  if (!Find(hStream) || !hStream->captured) return CUDA_ERROR_ILLEGAL_STATE;
  hStream->is_capture_invalid |= call.error() != CUDA_SUCCESS;
  *phGraph = test_driver_take_graph(hStream);
  if (*phGraph) CountObjects(1);
  return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  BEGIN_RELEASE();
  test_driver_destroy_graph(hGraph);
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
  BEGIN_CALL(kContext);
  if (!hGraph || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  *phGraphExec = new CUgraphExec_st{hGraph->work};
  CountObjects(1);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  BEGIN_RELEASE();
  delete hGraphExec;
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  BEGIN_CALL(kContext);
  if (const CUresult error = RequireRunning(hStream)) return error;
  auto &queue = Find(hStream)->queue;
  queue.insert(queue.end(), hGraphExec->work.begin(), hGraphExec->work.end());
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
  BEGIN_CALL(kContext);
  if (!Find(hStream)) return CUDA_ERROR_INVALID_HANDLE;
  *captureStatus =
      Find(hStream)->captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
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

// It does not wait: the work that is left runs if an event needs it.
CUresult cuStreamDestroy(CUstream hStream) {
  BEGIN_RELEASE();
  if (!streams.count(hStream) || !Find(hStream)) return CUDA_ERROR_INVALID_HANDLE;
  streams.erase(hStream);
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
  BEGIN_CALL(kContext);
  if (const CUresult error = RequireRunning(hStream)) return error;
  if (const CUresult refusal = RequireNoStrictCapture()) return refusal;
  Find(hStream)->RunUntil(Find(hStream)->End());
  return CurrentContext()->sticky_error;
}

// It breaks every capture of the context, in any mode.
CUresult cuCtxSynchronize() {
  BEGIN_CALL(kContext);
  for (const auto &[handle, stream] : streams) {
    if (stream->context == CurrentContext() && stream->captured) return RequireRunning(handle);
  }
  Find(nullptr)->RunUntil(Find(nullptr)->End());
  for (const auto &[handle, stream] : streams) {
    if (stream->context == CurrentContext()) stream->RunUntil(stream->End());
  }
  return CurrentContext()->sticky_error;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags) {
  BEGIN_CALL(kContext);
  if (Flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (!events.count(hEvent)) return CUDA_ERROR_INVALID_HANDLE;
  if (const CUresult error = RequireRunning(hStream)) return error;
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
  if (!events.count(hEvent)) return CUDA_ERROR_INVALID_HANDLE;
  if (const CUresult error = RequireRunning(hStream)) return error;
  *hEvent = {Find(hStream), Find(hStream)->End()};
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
  if (const CUresult refusal = RequireNoStrictCapture()) return refusal;
  hEvent->Wait();
  return CurrentContext()->sticky_error;
}

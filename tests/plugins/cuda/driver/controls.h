// What the test driver offers beyond CUDA's own API.
//
// The driver stands in for libcuda, cuBLASLt and cuDNN where there is no GPU. It is as strict, and
// as late, as CUDA's documentation allows a real one to be. It is never installed.
#ifndef TESTS_PLUGINS_CUDA_DRIVER_CONTROLS_H_
#define TESTS_PLUGINS_CUDA_DRIVER_CONTROLS_H_

#include <cuda.h>

extern "C" {

// Makes the next `times` calls of `function`, named without its "_v2", return `result`. It replaces
// any earlier request.
void test_driver_fail(const char *function, int result, int times);

// Makes all use of the device's context fail with `result` until its last release, as after a
// crash.
void test_driver_lose_device(int ordinal, CUresult result);

// How many allocations, streams, events, modules, libraries' objects and context references exist.
int test_driver_live_objects();

// Between these two, the stream's work is recorded instead of run, as for a CUDA graph. An event or
// a wait on it fails, and invalidates the capture. The second queues what was recorded `replays`
// times, and gives its length; or -1 for an invalid capture.
void test_driver_begin_capture(CUstream stream);
int test_driver_end_capture(CUstream stream, int replays);

// Ends a capture and keeps its graph, which can then be queued on any stream. Null if the capture
// is invalid. Destroying a graph runs the destructors of its user objects.
CUgraph test_driver_take_graph(CUstream stream);
void test_driver_replay(CUgraph graph, CUstream stream);
void test_driver_destroy_graph(CUgraph graph);

// For the stand-ins for the libraries: the result that test_driver_fail asked for, or zero;
int test_driver_injected(const char *function);
// a change in the number of their objects;
void test_driver_count_handles(int change);
// and work that may touch device memory, queued on a stream of the current context. `work` gets a
// copy of the bytes at `data`.
CUresult test_driver_enqueue(CUstream stream, void (*work)(const void *data), const void *data,
                             size_t bytes);
}

#endif  // TESTS_PLUGINS_CUDA_DRIVER_CONTROLS_H_

// Runs a grid of device threads on the CPU, as fibers, one block at a time.
#ifndef TESTS_PLUGINS_CUDA_DRIVER_THREADS_H_
#define TESTS_PLUGINS_CUDA_DRIVER_THREADS_H_

#include <cstdint>
#include <functional>

namespace test_driver {

constexpr unsigned kWarpThreads = 32;
constexpr unsigned kMaxBlockThreads = 1024;

struct Dim3 {
  unsigned x, y, z;
};

struct ThreadPlace {
  Dim3 thread, block, block_size, grid_size;
};

// Of the thread that is running.
extern __attribute__((visibility("hidden"))) ThreadPlace place;

// What an `extern __shared__` array of the running kernel points to.
extern __attribute__((visibility("hidden"))) void *dynamic_shared;

// Calls `body` for each thread. A warp runs as far as it can before the next one starts, so that a
// missing barrier gives a wrong result. False if a shuffle named a thread that did not take part.
bool RunGrid(Dim3 grid_size, Dim3 block_size, const std::function<void()> &body);

// For `body`: __syncthreads;
void WaitForBlock();
// and a shuffle among the lanes in `mask`, which gives the value that `source_lane` passed.
uint64_t ExchangeInWarp(unsigned mask, uint64_t value, unsigned source_lane);
unsigned Lane();

// Copies a launch's arguments, and gives the call of the function with them.
using KernelBinder = std::function<std::function<void()>(void **arguments)>;

// Makes the CPU's build of a __global__ function known under its name in the fatbin.
bool RegisterKernel(const char *name, KernelBinder binder);

// The driver cannot read a compressed fatbin. For the one of this size, it reads these lines of the
// PTX instead: the entry points, with their bounds, shared arrays and braces.
bool RegisterOutline(size_t fatbin_bytes, const char *outline);

}  // namespace test_driver

#endif  // TESTS_PLUGINS_CUDA_DRIVER_THREADS_H_

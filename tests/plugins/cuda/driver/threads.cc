#include "tests/plugins/cuda/driver/threads.h"

#include <algorithm>

#ifndef __x86_64__
#error "The test driver's context switch is written for x86-64."
#endif

// Leaves this stack, saving where it is in `*from`, for the one that was saved as `to`. ucontext
// would make a system call each time.
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void **from, void *to);
asm(R"(
  .pushsection .text
  .globl switch_stack
  .hidden switch_stack
  .type switch_stack, @function
switch_stack:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  pop %rax
  jmp *%rax
  .size switch_stack, . - switch_stack
  .popsection
)");

namespace test_driver {

ThreadPlace place;
void *dynamic_shared;

namespace {

constexpr int kSavedRegisters = 6;
constexpr size_t kStackWords =
    4096 + 40;  // Not a power of two, so that tops spread over the cache.

enum class State { kNew, kReady, kInShuffle, kAtBarrier, kDone };

struct Thread {
  State state;
  Dim3 index;
  void *saved_stack;
  unsigned mask, source_lane;
  uint64_t sent, received;
};

alignas(64) void *stacks[kMaxBlockThreads][kStackWords];
Thread threads[kMaxBlockThreads];
Thread *running;
void *scheduler_stack;
const std::function<void()> *thread_body;

// A thread that ends without ever waiting leaves its stack, still in the cache, to the next one.
unsigned used_stacks;

void Suspend(State state) {
  running->state = state;
  switch_stack(&running->saved_stack, scheduler_stack);
}

void StartThread() {
  (*thread_body)();
  Suspend(State::kDone);
}

void Resume(Thread &thread) {
  const bool is_new = thread.state == State::kNew;
  if (is_new) {
    void **top = stacks[used_stacks] + kStackWords;
    top[-1] = nullptr;  // Where a call would have put its return address.
    top[-2] = reinterpret_cast<void *>(StartThread);
    thread.saved_stack = top - 2 - kSavedRegisters;
  }
  running = &thread;
  place.thread = thread.index;
  switch_stack(&scheduler_stack, thread.saved_stack);
  if (is_new && thread.state != State::kDone) used_stacks++;
}

// Completes the shuffles whose lanes have all arrived, and says whether there were any.
bool CompleteShuffles(Thread *lanes, unsigned count) {
  unsigned waiting = 0, finished = ~0u;
  for (unsigned lane = 0; lane < count; lane++) {
    if (lanes[lane].state == State::kInShuffle) waiting |= 1u << lane;
    if (lanes[lane].state != State::kDone) finished &= ~(1u << lane);
  }
  bool progressed = false;
  for (unsigned lane = 0; waiting && lane < count; lane++) {
    Thread &thread = lanes[lane];
    if (!(waiting >> lane & 1) || (thread.mask & ~(waiting | finished))) continue;
    if (!((thread.mask & waiting) >> thread.source_lane & 1)) continue;
    thread.received = lanes[thread.source_lane].sent;
    thread.state = State::kReady;
    progressed = true;
  }
  return progressed;
}

// Until each lane has ended or reached a barrier. False if one is stuck in a shuffle.
bool RunWarp(Thread *lanes, unsigned count) {
  for (;;) {
    bool has_shuffle = false;
    for (Thread *thread = lanes; thread < lanes + count; thread++) {
      if (thread->state == State::kNew || thread->state == State::kReady) Resume(*thread);
      has_shuffle |= thread->state == State::kInShuffle;
    }
    if (!has_shuffle) return true;
    if (!CompleteShuffles(lanes, count)) return false;
  }
}

bool RunBlock(unsigned count) {
  used_stacks = 0;
  for (unsigned i = 0; i < count; i++) threads[i].state = State::kNew;
  for (bool has_barrier = true; has_barrier;) {
    for (unsigned first = 0; first < count; first += kWarpThreads) {
      if (!RunWarp(threads + first, std::min(kWarpThreads, count - first))) return false;
    }
    has_barrier = false;
    for (unsigned i = 0; i < count; i++) {
      if (threads[i].state != State::kAtBarrier) continue;
      threads[i].state = State::kReady;
      has_barrier = true;
    }
  }
  return true;
}

Dim3 IndexIn(Dim3 size, uint64_t position) {
  return {static_cast<unsigned>(position % size.x),
          static_cast<unsigned>(position / size.x % size.y),
          static_cast<unsigned>(position / size.x / size.y)};
}

}  // namespace

bool RunGrid(Dim3 grid_size, Dim3 block_size, const std::function<void()> &body) {
  const unsigned count = block_size.x * block_size.y * block_size.z;
  for (unsigned i = 0; i < count; i++) threads[i].index = IndexIn(block_size, i);
  place.grid_size = grid_size;
  place.block_size = block_size;
  thread_body = &body;
  // Backwards, because nothing may depend on the order of the blocks.
  for (uint64_t block = uint64_t{grid_size.x} * grid_size.y * grid_size.z; block-- > 0;) {
    place.block = IndexIn(grid_size, block);
    if (!RunBlock(count)) return false;
  }
  return true;
}

void WaitForBlock() { Suspend(State::kAtBarrier); }

uint64_t ExchangeInWarp(unsigned mask, uint64_t value, unsigned source_lane) {
  running->mask = mask;
  running->sent = value;
  running->source_lane = source_lane % kWarpThreads;
  Suspend(State::kInShuffle);
  return running->received;
}

unsigned Lane() { return static_cast<unsigned>(running - threads) % kWarpThreads; }

}  // namespace test_driver

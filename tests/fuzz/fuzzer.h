// What the fuzzers share. Each defines libFuzzer's entry point, which replay.c can drive too.
#ifndef TESTS_FUZZ_FUZZER_H_
#define TESTS_FUZZ_FUZZER_H_

#include "opdock/opdock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// How many inputs the parser has accepted.
extern int64_t accepted_inputs;

// Frees the status, and says whether it was success. An error must have a message.
bool succeeded(od_status status);

// For what must not fail.
static inline void require(bool condition, const char *what) {
  if (condition) return;
  (void)fprintf(stderr, "failed: %s\n", what);
  abort();
}

// With the standard plugins and a small budget. It lasts as long as the process.
od_context *shared_context(void);

// Feeds each placeholder zeros, and runs the targets for a moment.
void try_running(od_graph *graph, od_operation *const *targets, int64_t count);

#endif  // TESTS_FUZZ_FUZZER_H_

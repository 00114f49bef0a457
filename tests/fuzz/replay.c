// Drives a fuzzer without libFuzzer: each file that is named, and then seeded changes to it.
#include <inttypes.h>

#include "tests/fuzz/fuzzer.h"

enum { CHANGED_COPIES = 300, LARGEST_SEED = 1 << 20 };

static uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return *state >> 33;
}

static void run_changed(const uint8_t *seed, size_t size, uint64_t *state) {
  const size_t kept = next_random(state) % 8 ? size : next_random(state) % size + 1;
  uint8_t *copy = malloc(kept);
  require(copy, "allocating");
  memcpy(copy, seed, kept);
  for (uint64_t changes = next_random(state) % 3; changes < 3; changes++) {
    // Headers come first, so half of the changes go there.
    const size_t range = kept > 1024 && next_random(state) % 2 ? 1024 : kept;
    uint8_t *byte = &copy[next_random(state) % range];
    const uint8_t choices[] = {
        0, 0x7f, 0xff, (uint8_t)(*byte + 1), (uint8_t)(*byte - 1), seed[next_random(state) % size]};
    *byte = choices[next_random(state) % sizeof choices];
  }
  LLVMFuzzerTestOneInput(copy, kept);
  free(copy);
}

int main(int count, char **paths) {
  static uint8_t seed[LARGEST_SEED];
  const char *chosen = getenv("OPDOCK_TEST_SEED");
  uint64_t state = chosen ? strtoull(chosen, NULL, 10) : 1;
  int64_t runs = 0;
  for (int i = 1; i < count; i++) {
    FILE *file = fopen(paths[i], "rbe");
    const size_t size = file ? fread(seed, 1, sizeof seed, file) : 0;
    require(size && size < sizeof seed && fclose(file) == 0, paths[i]);
    const int64_t accepted_before = accepted_inputs;
    LLVMFuzzerTestOneInput(seed, size);
    // Those that once found a fault need not be valid.
    require(accepted_inputs > accepted_before || strstr(paths[i], "/found_"), paths[i]);
    for (int copy = 0; copy < CHANGED_COPIES; copy++, runs++) run_changed(seed, size, &state);
  }
  printf("%" PRId64 " changed inputs, %" PRId64 " accepted\n", runs, accepted_inputs);
  require(accepted_inputs >= count && accepted_inputs < runs,
          "some changes are accepted, and some refused");
  return 0;
}

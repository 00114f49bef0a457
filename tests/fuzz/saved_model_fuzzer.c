// The input is a SavedModel's three files with SEPARATOR between them: the index, the data and the
// graph. The checksums of the index are mended, or no change to it would reach the parser.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opdock/model.h"
#include "opdock/sdk/crc32c.h"
#include "tests/fuzz/fuzzer.h"

#define SEPARATOR "<next file>"

enum { FOOTER_BYTES = 48, TRAILER_BYTES = 5, FILE_COUNT = 3 };

static const char *const names[FILE_COUNT] = {
    "variables/variables.index", "variables/variables.data-00000-of-00001", "saved_model.pb"};
static char folder[4096];
static int folder_descriptor = -1;

static void remove_folder(void) {
  for (int i = 0; i < FILE_COUNT; i++) unlinkat(folder_descriptor, names[i], 0);
  unlinkat(folder_descriptor, "variables", AT_REMOVEDIR);
  rmdir(folder);
}

static void make_folder(void) {
  const char *parent = getenv("TEST_TMPDIR");
  (void)snprintf(folder, sizeof folder, "%s/model-XXXXXX", parent ? parent : "/tmp");
  require(mkdtemp(folder), "making a folder");
  folder_descriptor = open(folder, O_RDONLY | O_DIRECTORY);
  require(mkdirat(folder_descriptor, "variables", 0700) == 0 && atexit(remove_folder) == 0,
          "making a folder");
}

static uint64_t take_number(const uint8_t **next) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 28; shift += 7) {
    number |= (uint64_t)(**next & 0x7f) << shift;
    if (*(*next)++ < 0x80) break;
  }
  return number;
}

static void mend_block(uint8_t *index, size_t size, uint64_t offset, uint64_t length) {
  if (offset > size || length > size - offset || size - offset - length < TRAILER_BYTES) return;
  const uint32_t checksum = od_crc32c_mask(od_crc32c(0, index + offset, length + 1));
  memcpy(index + offset + length + 1, &checksum, sizeof checksum);
}

// A small index has one block of entries, and then the two that its footer names.
static void mend_index(uint8_t *index, size_t size) {
  if (size < FOOTER_BYTES) return;
  const uint8_t *next = index + size - FOOTER_BYTES;
  for (int block = 0; block < 2; block++) {
    const uint64_t offset = take_number(&next);
    if (block == 0) mend_block(index, size, 0, offset - TRAILER_BYTES);
    mend_block(index, size, offset, take_number(&next));
  }
}

static void write_files(uint8_t *rest, size_t size) {
  for (int i = 0; i < FILE_COUNT; i++) {
    const uint8_t *end = memmem(rest, size, SEPARATOR, strlen(SEPARATOR));
    const size_t length = end ? (size_t)(end - rest) : size;
    if (i == 0) mend_index(rest, length);
    const int file = openat(folder_descriptor, names[i], O_WRONLY | O_CREAT, 0600);
    require(write(file, rest, length) == (ssize_t)length && ftruncate(file, (off_t)length) == 0,
            "writing a file");
    close(file);
    const size_t taken = end ? length + strlen(SEPARATOR) : length;
    rest += taken;
    size -= taken;
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (folder_descriptor < 0) make_folder();
  uint8_t *copy = malloc(size + 1);
  require(copy, "allocating");
  write_files(memcpy(copy, data, size), size);
  free(copy);
  od_model *model;
  if (!succeeded(od_model_load(shared_context(), folder, NULL, &model))) return 0;
  accepted_inputs++;
  const od_signature *signature = od_model_chosen_signature(model);
  od_output output;
  if (signature && signature->output_count &&
      succeeded(od_model_find_output(model, signature->outputs[0]->key, &output))) {
    try_running(od_model_graph(model), &output.operation, 1);
  }
  od_model_release(model);
  return 0;
}

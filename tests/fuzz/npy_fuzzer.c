// What is read from a .npy file must be written and read again as the same tensor.
#include "opdock/npy.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  od_tensor *first, *second;
  if (!succeeded(od_npy_parse(data, size, &first))) return 0;
  accepted_inputs++;
  char *written;
  size_t written_size;
  FILE *stream = open_memstream(&written, &written_size);
  require(stream && succeeded(od_npy_write(first, stream)) && fclose(stream) == 0, "writing it");
  require(succeeded(od_npy_parse(written, written_size, &second)), "reading it again");
  require(first->dtype == second->dtype &&
              od_shapes_compatible(od_tensor_shape(first), od_tensor_shape(second)),
          "the same shape");
  require(
      first->dtype == OD_STRING || memcmp(first->data, second->data, od_tensor_bytes(first)) == 0,
      "the same elements");
  free(written);
  od_tensor_release(second);
  od_tensor_release(first);
  return 0;
}

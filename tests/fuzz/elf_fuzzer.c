// All that the loader does with a file before it maps it. Nothing is mapped.
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/cpu.h"
#include "core/loader/copy_patch.h"
#include "core/loader/manifest.h"
#include "tests/fuzz/fuzzer.h"

static void read_and_patch(elf_file *file) {
  arena memory = {0};
  manifest promised = {0};
  accepted_inputs += succeeded(manifest_read(file, &memory, &promised)) && promised.name;
  for (int64_t i = 0; i < promised.cpu_features.count; i++) {
    const char *names = promised.cpu_features.items[i];
    require(cpu_missing_feature(cpu_features_implied(names), names).size <= strlen(names),
            "a name lies in its list");
  }
  manifest_free(&promised);
  arena_free(&memory);
  succeeded(patch_unique_symbols(file));
  succeeded(patch_origin(file, (od_string){"/some/folder", strlen("/some/folder")}));
  require((uint64_t)lseek(file->descriptor, 0, SEEK_END) <= file->size + MOST_PATCH_BYTES,
          "a patch is bounded");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const int descriptor = memfd_create("input", 0);
  require(write(descriptor, data, size) == (ssize_t)size, "writing the input");
  elf_file file;
  if (succeeded(elf_open(descriptor, size, &file))) read_and_patch(&file);
  close(descriptor);
  return 0;
}

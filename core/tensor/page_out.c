#include "core/tensor/page_out.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/base/host_memory.h"
#include "core/base/machine.h"

// A small model starts sooner if it touches no disk.
enum { LEAST_TENSOR_BYTES = 128 << 10, LEAST_USED_BYTES = 32 << 20, DISK_RESERVE_BYTES = 1 << 30 };

// The file has no name, so nothing can change it, and it goes with its mapping. -1 on failure.
static int open_private_file(uint64_t bytes) {
  const char *folder = secure_getenv("OPDOCK_SWAP_FOLDER");
  if (!folder) folder = "/var/tmp";
  char path[PATH_MAX];
  struct statfs disk;
  if (statfs(folder, &disk) != 0 || disk.f_type == TMPFS_MAGIC || !machine_allows_file_of(bytes) ||
      disk.f_bavail * (uint64_t)disk.f_bsize < bytes + DISK_RESERVE_BYTES ||
      snprintf(path, sizeof path, "%s/opdock-XXXXXX", folder) >= (int)sizeof path) {
    return -1;
  }
  const int file = mkostemp(path, O_CLOEXEC);
  if (file >= 0) unlink(path);
  return file;
}

static bool move_to_file(char *pages, uint64_t bytes) {
  const int file = open_private_file(bytes);
  if (file < 0) return false;
  uint64_t done = 0;
  for (ssize_t count; done < bytes && (count = write(file, pages + done, bytes - done)) > 0;) {
    done += (uint64_t)count;
  }
  const bool is_moved = done == bytes && mmap(pages, bytes, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED;
  close(file);
  return is_moved;
}

static char *first_whole_page(const core_tensor *tensor) {
  const uintptr_t start = (uintptr_t)tensor->visible.data;
  return (char *)tensor->visible.data + (whole_pages(start) - start);
}

void tensor_page_out(const od_tensor *constant) {
  core_tensor *root = tensor_root(constant);
  const uint64_t size = od_tensor_bytes(constant);
  if (size < LEAST_TENSOR_BYTES || !root->large_bytes || size != root->bytes ||
      !dtype_is_plain(constant->dtype)) {
    return;
  }
  char *pages = first_whole_page(root);
  const uint64_t bytes =
      (size - (uint64_t)(pages - (char *)root->visible.data)) & -(uint64_t)getpagesize();
  // A reader has brought back what was paged out before, and its owner may have written to it.
  if (!root->paged_out_bytes && host_memory_stats().used_bytes < LEAST_USED_BYTES) return;
  if (move_to_file(pages, bytes) && !atomic_exchange(&root->paged_out_bytes, bytes)) {
    host_memory_count(-(int64_t)bytes, -(int64_t)bytes);
  }
}

// If this fails, the allocator reuses the file's private pages, which serve as any others do.
uint64_t undo_page_out(core_tensor *tensor) {
  const uint64_t bytes = tensor->paged_out_bytes;
  if (bytes) {
    (void)mmap(first_whole_page(tensor), bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0);
  }
  return bytes;
}

#include "sdk/model/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "opdock/sdk/pages.h"

od_status file_error(const char *doing) {
  od_code code = OD_FAILED_PRECONDITION;
  if (errno == ENOENT || errno == ENOTDIR) code = OD_NOT_FOUND;
  if (errno == EACCES || errno == EPERM) code = OD_PERMISSION_DENIED;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == ENOMEM) {
    code = OD_RESOURCE_EXHAUSTED;
  }
  if (errno == EISDIR) code = OD_INVALID_ARGUMENT;
  return od_errorf(code, "cannot %s: %s", doing, strerror(errno));
}

// A pipe's size is not known beforehand.
static od_status read_all(FILE *file, uint64_t most_bytes, char **bytes, uint64_t *size) {
  struct stat facts;
  if (fstat(fileno(file), &facts) != 0) return file_error("read it");
  for (uint64_t expected = (uint64_t)facts.st_size;; expected = 2 * *size) {
    if ((*size ? *size : expected) > most_bytes) {
      return od_errorf(OD_RESOURCE_EXHAUSTED, "it is above the limit of %" PRIu64 " bytes",
                       most_bytes);
    }
    const uint64_t capacity = (expected < most_bytes ? expected : most_bytes) + 4096;
    char *larger = realloc(*bytes, capacity);
    if (!larger) return od_out_of_memory();
    *bytes = larger;
    if (!*size) od_pages_will_fill(larger, capacity);
    *size += fread(larger + *size, 1, capacity - *size, file);
    if (ferror(file)) return file_error("read it");
    if (*size < capacity && *size <= most_bytes) return OD_OK;
  }
}

od_status file_read(const char *path, uint64_t most_bytes, char **out_bytes, uint64_t *out_size) {
  *out_bytes = NULL;
  *out_size = 0;
  FILE *file = fopen(path, "rbe");
  if (!file) return file_error("open it");
  od_status status = read_all(file, most_bytes, out_bytes, out_size);
  (void)fclose(file);
  if (status) {
    free(*out_bytes);
    *out_bytes = NULL;
  }
  return status;
}

static bool is_text(const char *bytes, uint64_t size) {
  for (uint64_t i = 0; i < size && i < 4096; i++) {
    const unsigned char c = (unsigned char)bytes[i];
    if (c < ' ' && c != '\n' && c != '\r' && c != '\t') return false;
  }
  return true;
}

static bool mentions(const char *bytes, uint64_t size, const char *word) {
  return memmem(bytes, size < 65536 ? size : 65536, word, strlen(word));
}

static const char *zip_kind(const char *bytes, uint64_t size) {
  if (mentions(bytes, size, "metadata.json") || mentions(bytes, size, "config.json")) {
    return "a Keras model";
  }
  if (mentions(bytes, size, "data.pkl")) return "a PyTorch file";
  return mentions(bytes, size, ".npy") ? "a NumPy .npz archive" : "a zip archive";
}

bool file_is_lfs_pointer(const char *bytes, uint64_t size) {
  static const char start[] = "version https://git-lfs";
  return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

const char *file_kind(const char *bytes, uint64_t size) {
  static const struct {
    uint64_t offset;
    const char *magic;
    const char *kind;
  } known[] = {
      {4, "TFL3", "a TFLite model"},
      {0, "\x89HDF\r\n", "a Keras model or other HDF5 file"},
      {0, "\x93NUMPY", "a NumPy .npy array"},
      {0, "\x1f\x8b", "a gzip archive"},
      {0, "\177ELF", "an ELF program or library"},
      {0, "\xff\xfe", "UTF-16 text"},
      {0, "\xfe\xff", "UTF-16 text"},
  };
  if (!size) return "an empty file";
  if (file_is_lfs_pointer(bytes, size))
    return "a Git LFS pointer (run `git lfs pull` to get the file)";
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    const size_t length = strlen(known[i].magic);
    if (size >= known[i].offset + length &&
        memcmp(bytes + known[i].offset, known[i].magic, length) == 0) {
      return known[i].kind;
    }
  }
  if (size >= 4 && memcmp(bytes, "PK\3\4", 4) == 0) return zip_kind(bytes, size);
  if (!is_text(bytes, size)) return NULL;
  const bool has_nodes = mentions(bytes, size, "node {") || mentions(bytes, size, "node{") ||
                         mentions(bytes, size, "node: {");
  return has_nodes ? "a text proto (.pbtxt)" : "text";
}

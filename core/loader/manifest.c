#include "core/loader/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <unistd.h>

#include "core/base/limits.h"
#include "opdock/manifest.h"

// The linker's name for this library's own header, which says what the process can load.
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

enum { MAX_SEGMENTS = 128, MOST_NOTE_STRINGS = 5 };

static od_status refuse(const char *cause) { return od_errorf(OD_INVALID_ARGUMENT, "%s", cause); }

static od_status require_range(uint64_t file_bytes, uint64_t offset, uint64_t bytes) {
  if (offset <= file_bytes && bytes <= file_bytes - offset) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "it is truncated: it has %" PRIu64 " bytes, but needs %" PRIu64, file_bytes,
                   offset + bytes < offset ? UINT64_MAX : offset + bytes);
}

static od_status read_at(int file, uint64_t offset, void *buffer, size_t bytes) {
  while (bytes) {
    const ssize_t got = pread(file, buffer, bytes, (off_t)offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return od_errorf(OD_INVALID_ARGUMENT, "it cannot be read: %s", strerror(errno));
    if (got == 0) return refuse("it is truncated");
    buffer = (char *)buffer + got;
    offset += (uint64_t)got;
    bytes -= (size_t)got;
  }
  return OD_OK;
}

static const char *machine_name(unsigned machine) {
  switch (machine) {
    case EM_X86_64:
      return "x86-64";
    case EM_AARCH64:
      return "AArch64";
    case EM_386:
      return "x86";
    case EM_ARM:
      return "32-bit Arm";
    case EM_RISCV:
      return "RISC-V";
    case EM_PPC64:
      return "64-bit PowerPC";
    default:
      return "an unknown processor";
  }
}

static od_status read_header(int file, uint64_t file_bytes, ElfW(Ehdr) * header) {
  static const char lfs_start[] = "version https://git-lfs";
  if (!file_bytes) return refuse("it is empty");
  memset(header, 0, sizeof *header);
  OD_TRY(read_at(file, 0, header, file_bytes < sizeof *header ? file_bytes : sizeof *header));
  if (memcmp((const char *)header, lfs_start, sizeof lfs_start - 1) == 0) {
    return refuse("it is a Git LFS pointer; run `git lfs pull` to get the file itself");
  }
  if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return refuse("it is not an ELF library");
  OD_TRY(require_range(file_bytes, 0, sizeof *header));
  if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
      header->e_ident[EI_DATA] != __ehdr_start.e_ident[EI_DATA]) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "it was built for another architecture: %s-bit, %s-endian",
                     header->e_ident[EI_CLASS] == ELFCLASS32 ? "32" : "64",
                     header->e_ident[EI_DATA] == ELFDATA2MSB ? "big" : "little");
  }
  if (header->e_machine != __ehdr_start.e_machine) {
    return od_errorf(OD_INVALID_ARGUMENT, "it was built for another architecture: %s, not %s",
                     machine_name(header->e_machine), machine_name(__ehdr_start.e_machine));
  }
  if (header->e_type != ET_DYN) return refuse("it is not a shared library; link it with -shared");
  if (header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phnum > MAX_SEGMENTS) {
    return refuse("its program headers are damaged");
  }
  return OD_OK;
}

static od_status read_plugin_note(manifest *self, int32_t abi_version, char **strings) {
  if (strcmp(strings[0], OD_MANIFEST_FORMAT) != 0) {
    return od_errorf(OD_FAILED_PRECONDITION,
                     "its manifest has format %.16s, but this opdock reads format %s", strings[0],
                     OD_MANIFEST_FORMAT);
  }
  if (self->name) return refuse("its manifest declares two plugins");
  self->abi_version = (uint32_t)abi_version;
  self->name = strings[1];
  self->version = strings[2];
  return OD_OK;
}

static od_status read_note(arena *memory, manifest *self, uint32_t type, char *content,
                           size_t bytes) {
  if (type < OD_NOTE_PLUGIN || type > OD_NOTE_KERNEL) return OD_OK;
  const int wanted = type == OD_NOTE_KERNEL ? 5 : (type == OD_NOTE_PLUGIN ? 3 : 1);
  int32_t number;
  char *strings[MOST_NOTE_STRINGS];
  size_t at = sizeof number;
  for (int i = 0; i < wanted; i++) {
    const char *end = at < bytes ? memchr(content + at, 0, bytes - at) : NULL;
    if (!end) return refuse("its manifest is damaged");
    strings[i] = content + at;
    at = (size_t)(end - content) + 1;
  }
  memcpy(&number, content, sizeof number);
  if (type == OD_NOTE_PLUGIN) return read_plugin_note(self, number, strings);
  if (type == OD_NOTE_CPU) return list_push(&self->cpu_features, strings[0]);
  if (type == OD_NOTE_DEVICE) return list_push(&self->device_kinds, strings[0]);
  if (type == OD_NOTE_OP) return list_push(&self->ops, strings[0]);
  manifest_kernel *kernel = ARENA_NEW(memory, manifest_kernel, 1);
  if (!kernel) return od_out_of_memory();
  *kernel = (manifest_kernel){number, strings[0], strings[1], strings[2], strings[3], strings[4]};
  return list_push(&self->kernels, kernel);
}

static uint64_t aligned_up(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

// The manifest's strings point into the copy of the segment.
static od_status read_notes(int file, const ElfW(Phdr) * segment, arena *memory, manifest *self) {
  const uint64_t bytes = segment->p_filesz;
  char *notes = arena_array(memory, 1, bytes);
  if (!notes) return od_out_of_memory();
  OD_TRY(read_at(file, segment->p_offset, notes, bytes));
  const uint64_t alignment = segment->p_align == 8 ? 8 : 4;
  for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
    ElfW(Nhdr) note;
    memcpy(&note, notes + at, sizeof note);
    const char *owner = notes + at + sizeof note;
    const uint64_t content = aligned_up(at + sizeof note + note.n_namesz, alignment);
    if (content + note.n_descsz > bytes) return refuse("its notes are damaged");
    if (note.n_namesz == sizeof OD_NOTE_OWNER && memcmp(owner, OD_NOTE_OWNER, note.n_namesz) == 0) {
      OD_TRY(read_note(memory, self, note.n_type, notes + content, note.n_descsz));
    }
    at = aligned_up(content + note.n_descsz, alignment);
  }
  return OD_OK;
}

od_status manifest_read(int file, uint64_t file_bytes, arena *memory, manifest *out_manifest) {
  ElfW(Ehdr) header;
  OD_TRY(read_header(file, file_bytes, &header));
  ElfW(Phdr) segments[MAX_SEGMENTS] = {0};
  OD_TRY(require_range(file_bytes, header.e_phoff, header.e_phnum * sizeof *segments));
  OD_TRY(read_at(file, header.e_phoff, segments, header.e_phnum * sizeof *segments));
  uint64_t note_bytes = 0;
  for (int i = 0; i < header.e_phnum; i++) {
    const ElfW(Phdr) *segment = &segments[i];
    if (segment->p_type != PT_LOAD && segment->p_type != PT_NOTE) continue;
    // Touching a mapped page past the end of a file kills the process.
    OD_TRY(require_range(file_bytes, segment->p_offset, segment->p_filesz));
    if (segment->p_type != PT_NOTE) continue;
    note_bytes += segment->p_filesz;
    if (note_bytes > MAX_MANIFEST_BYTES) return refuse("its notes are above the limit of 64 MiB");
    OD_TRY(read_notes(file, segment, memory, out_manifest));
  }
  if (!out_manifest->name) manifest_free(out_manifest);
  return OD_OK;
}

void manifest_free(manifest *self) {
  list_free(&self->cpu_features);
  list_free(&self->device_kinds);
  list_free(&self->ops);
  list_free(&self->kernels);
  *self = (manifest){0};
}

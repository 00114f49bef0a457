#include "core/loader/elf_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

// The linker's name for this library's own ELF header. A plugin's class, byte order and machine
// must match it.
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static od_status refuse(const char *cause) { return od_errorf(OD_INVALID_ARGUMENT, "%s", cause); }

static od_status require_range(uint64_t file_bytes, uint64_t offset, uint64_t bytes) {
  if (offset <= file_bytes && bytes <= file_bytes - offset) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "it is truncated: it has %" PRIu64 " bytes, but needs %" PRIu64, file_bytes,
                   offset + bytes < offset ? UINT64_MAX : offset + bytes);
}

od_status elf_read(const elf_file *self, uint64_t offset, void *buffer, size_t bytes) {
  OD_TRY(require_range(self->size, offset, bytes));
  while (bytes) {
    const ssize_t got = pread(self->descriptor, buffer, bytes, (off_t)offset);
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

static od_status read_header(elf_file *self) {
  ElfW(Ehdr) *header = &self->header;
  const uint64_t file_bytes = self->size;
  static const char lfs_start[] = "version https://git-lfs";
  if (!file_bytes) return refuse("it is empty");
  memset(header, 0, sizeof *header);
  OD_TRY(elf_read(self, 0, header, file_bytes < sizeof *header ? file_bytes : sizeof *header));
  if (memcmp((const char *)header, lfs_start, sizeof lfs_start - 1) == 0) {
    return refuse("it is a Git LFS pointer; run `git lfs pull` to get the file itself");
  }
  if (memcmp(header->e_ident, ELFMAG, file_bytes < SELFMAG ? file_bytes : SELFMAG) != 0)
    return refuse("it is not an ELF library");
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
  if (header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phnum >= MAX_SEGMENTS) {
    return refuse("its program headers are damaged");
  }
  return OD_OK;
}

const ElfW(Dyn) * elf_find_dynamic(const elf_file *self, ElfW(Sxword) tag) {
  for (int i = 0; i < self->dynamic_count; i++) {
    if (self->dynamic[i].d_tag == tag) return &self->dynamic[i];
  }
  return NULL;
}

static od_status read_dynamic(elf_file *self, const ElfW(Phdr) * segment) {
  const size_t bytes =
      segment->p_filesz < sizeof self->dynamic ? segment->p_filesz : sizeof self->dynamic;
  self->dynamic_offset = segment->p_offset;
  self->dynamic_count = 0;
  OD_TRY(elf_read(self, segment->p_offset, self->dynamic, bytes));
  const int room = (int)(bytes / sizeof *self->dynamic);
  while (self->dynamic_count < room && self->dynamic[self->dynamic_count].d_tag != DT_NULL)
    self->dynamic_count++;
  return self->dynamic_count < room
             ? OD_OK
             : refuse("its dynamic section is damaged, or has over 511 entries");
}

od_status elf_open(int descriptor, uint64_t size, elf_file *out_file) {
  elf_file *self = out_file;
  self->descriptor = descriptor;
  self->size = size;
  self->dynamic_count = 0;
  OD_TRY(read_header(self));
  const ElfW(Ehdr) *header = &self->header;
  OD_TRY(elf_read(self, header->e_phoff, self->segments, header->e_phnum * sizeof *self->segments));
  // The section table is never mapped, but it lies at the end of the file, so checking it detects
  // any truncation.
  OD_TRY(require_range(size, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize));
  for (const ElfW(Phdr) *each = self->segments; each < self->segments + header->e_phnum; each++) {
    // Touching a mapped page past the end of a file kills the process.
    if (each->p_type == PT_LOAD) OD_TRY(require_range(size, each->p_offset, each->p_filesz));
    if (each->p_type == PT_DYNAMIC) OD_TRY(read_dynamic(self, each));
  }
  if (elf_find_dynamic(self, DT_STRTAB) && elf_find_dynamic(self, DT_SYMTAB)) return OD_OK;
  return refuse(self->dynamic_count ? "its dynamic section is damaged"
                                    : "it is truncated and padded: its dynamic section is blank");
}

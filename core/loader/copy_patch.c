#include "core/loader/copy_patch.h"

#include <errno.h>
#include <unistd.h>

// The largest size of a page on any machine.
enum { SEGMENT_ALIGNMENT = 64 << 10, LONGEST_STRING = 16 << 10, MOST_STRING_BYTES = 128 << 10 };

static od_status write_at(const elf_file *copy, uint64_t offset, const void *bytes, size_t size) {
  if (pwrite(copy->descriptor, bytes, size, (off_t)offset) == (ssize_t)size) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION, "its copy cannot be written: %s", strerror(errno));
}

static od_status read_string(const elf_file *self, uint64_t address, char *text) {
  for (const ElfW(Phdr) *each = self->segments; each < self->segments + self->header.e_phnum;
       each++) {
    const uint64_t into = address - each->p_vaddr;
    if (each->p_type != PT_LOAD || into >= each->p_filesz) continue;
    const size_t size =
        each->p_filesz - into < LONGEST_STRING ? each->p_filesz - into : LONGEST_STRING;
    OD_TRY(elf_read(self, each->p_offset + into, text, size));
    if (memchr(text, 0, size)) return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT,
                   "the name or search path of a library that it needs is damaged");
}

size_t linker_variable_length(const char *text, const char *name) {
  static const char word[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  if (*text != '$') return 0;
  const size_t start = text[1] == '{' ? 2 : 1;
  const size_t end = start + strlen(name);
  if (strncmp(text + start, name, end - start) != 0) return 0;
  if (start == 2) return text[end] == '}' ? end + 1 : 0;
  return strspn(text + end, word) ? 0 : end;
}

typedef struct new_strings {
  char original[LONGEST_STRING];
  size_t size;
  char bytes[MOST_STRING_BYTES];
} new_strings;

static od_status append_expanded(new_strings *self, od_string origin) {
  for (const char *next = self->original;; next++) {
    const size_t length = linker_variable_length(next, "ORIGIN");
    const od_string piece = length ? origin : (od_string){next, 1};
    if (piece.size > sizeof self->bytes - self->size) {
      return od_errorf(OD_INVALID_ARGUMENT, "its search paths are above the limit of 128 KiB");
    }
    memcpy(self->bytes + self->size, piece.data, piece.size);
    self->size += piece.size;
    if (!*next) return OD_OK;
    if (length) next += length - 1;
  }
}

static uint64_t end_of_image(const elf_file *self) {
  uint64_t end = 0;
  for (const ElfW(Phdr) *each = self->segments; each < self->segments + self->header.e_phnum;
       each++) {
    if (each->p_type == PT_LOAD && each->p_vaddr + each->p_memsz > end)
      end = each->p_vaddr + each->p_memsz;
  }
  return end;
}

// Adds a loadable segment for the new strings. The program headers move into it too, since they
// need room for one more.
static od_status add_segment(elf_file *copy, ElfW(Phdr) added, const new_strings *strings) {
  const size_t table_bytes = added.p_filesz;
  for (ElfW(Phdr) *each = copy->segments; each < copy->segments + copy->header.e_phnum; each++) {
    if (each->p_type != PT_PHDR) continue;
    *each = added;
    each->p_type = PT_PHDR;
    each->p_align = sizeof(uint64_t);
  }
  added.p_filesz = added.p_memsz = table_bytes + strings->size;
  copy->segments[copy->header.e_phnum++] = added;
  copy->header.e_phoff = added.p_offset;
  OD_TRY(write_at(copy, added.p_offset, copy->segments, table_bytes));
  OD_TRY(write_at(copy, added.p_offset + table_bytes, strings->bytes, strings->size));
  OD_TRY(write_at(copy, copy->dynamic_offset, copy->dynamic,
                  (size_t)copy->dynamic_count * sizeof *copy->dynamic));
  return write_at(copy, 0, &copy->header, sizeof copy->header);
}

static od_status expand_all(elf_file *copy, od_string origin, new_strings *strings) {
  const uint64_t table = elf_find_dynamic(copy, DT_STRTAB)->d_un.d_ptr;
  const uint64_t address = aligned_up(end_of_image(copy), SEGMENT_ALIGNMENT);
  const uint64_t header_bytes = (copy->header.e_phnum + UINT64_C(1)) * sizeof(ElfW(Phdr));
  strings->size = 0;
  for (ElfW(Dyn) *each = copy->dynamic; each < copy->dynamic + copy->dynamic_count; each++) {
    if (each->d_tag != DT_NEEDED && each->d_tag != DT_RPATH && each->d_tag != DT_RUNPATH) continue;
    OD_TRY(read_string(copy, table + each->d_un.d_val, strings->original));
    if (!strstr(strings->original, "ORIGIN")) continue;
    each->d_un.d_val = address + header_bytes + strings->size - table;
    OD_TRY(append_expanded(strings, origin));
  }
  const ElfW(Phdr) added = {.p_type = PT_LOAD,
                            .p_flags = PF_R,
                            .p_offset = aligned_up(copy->size, SEGMENT_ALIGNMENT),
                            .p_vaddr = address,
                            .p_paddr = address,
                            .p_filesz = header_bytes,
                            .p_memsz = header_bytes,
                            .p_align = (uint64_t)sysconf(_SC_PAGESIZE)};
  return strings->size ? add_segment(copy, added, strings) : OD_OK;
}

od_status patch_origin(elf_file *copy, od_string origin) {
  new_strings *strings = malloc(sizeof *strings);
  od_status status = strings ? expand_all(copy, origin, strings) : od_out_of_memory();
  free(strings);
  return status;
}

static od_status weaken_unique(const elf_file *copy, const ElfW(Shdr) * section) {
  ElfW(Sym) symbols[256];
  for (uint64_t done = 0; section->sh_size - done >= sizeof *symbols;) {
    const uint64_t left = (section->sh_size - done) / sizeof *symbols;
    const size_t count =
        left < sizeof symbols / sizeof *symbols ? left : sizeof symbols / sizeof *symbols;
    OD_TRY(elf_read(copy, section->sh_offset + done, symbols, count * sizeof *symbols));
    bool has_changed = false;
    for (ElfW(Sym) *each = symbols; each < symbols + count; each++) {
      if (ELF64_ST_BIND(each->st_info) != STB_GNU_UNIQUE) continue;
      each->st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(each->st_info));
      has_changed = true;
    }
    if (has_changed)
      OD_TRY(write_at(copy, section->sh_offset + done, symbols, count * sizeof *symbols));
    done += count * sizeof *symbols;
  }
  return OD_OK;
}

od_status patch_unique_symbols(const elf_file *copy) {
  for (uint64_t i = 0; copy->header.e_shentsize == sizeof(ElfW(Shdr)) && i < copy->header.e_shnum;
       i++) {
    ElfW(Shdr) section;
    OD_TRY(elf_read(copy, copy->header.e_shoff + i * sizeof section, &section, sizeof section));
    if (section.sh_type == SHT_DYNSYM) return weaken_unique(copy, &section);
  }
  return OD_OK;
}

#include "sdk/conformance/host/elf_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "opdock/manifest.h"

static void visit_note(uint32_t type, const char *content, size_t bytes,
                       const elf_visitor *visitor) {
  manifest_note note = {.type = type};
  size_t at = sizeof note.number;
  if (bytes < at) return;
  memcpy(&note.number, content, at);
  for (size_t i = 0; i < sizeof note.strings / sizeof *note.strings; i++) {
    const char *end = memchr(content + at, 0, bytes - at);
    note.strings[i] = end ? content + at : "";
    if (end) at = (size_t)(end - content) + 1;
  }
  visitor->note(visitor->user_data, &note);
}

// By segment, as the loader does.
static void visit_notes(Elf *elf, const elf_visitor *visitor) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
    if (segment.p_type != PT_NOTE) continue;
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                          segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t owner, content;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &owner, &content));) {
      const char *bytes = data->d_buf;
      if (note.n_namesz == sizeof OD_NOTE_OWNER &&
          memcmp(bytes + owner, OD_NOTE_OWNER, note.n_namesz) == 0) {
        visit_note(note.n_type, bytes + content, note.n_descsz, visitor);
      }
    }
  }
}

static void visit_section(Elf *elf, Elf_Scn *section, const elf_visitor *visitor) {
  GElf_Shdr header;
  if (!gelf_getshdr(section, &header)) return;
  if (header.sh_type == SHT_DYNSYM && visitor->symbol) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
      const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
      // The names of versions are absolute symbols.
      if (name && GELF_ST_BIND(symbol.st_info) != STB_LOCAL && symbol.st_shndx != SHN_ABS &&
          GELF_ST_VISIBILITY(symbol.st_other) != STV_HIDDEN) {
        const int binding = GELF_ST_BIND(symbol.st_info);
        visitor->symbol(visitor->user_data, name, symbol.st_shndx != SHN_UNDEF,
                        binding == STB_WEAK || binding == STB_GNU_UNIQUE);
      }
    }
  } else if (header.sh_type == SHT_DYNAMIC && visitor->needed_library) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
      if (entry.d_tag != DT_NEEDED) continue;
      const char *name = elf_strptr(elf, header.sh_link, entry.d_un.d_val);
      if (name) visitor->needed_library(visitor->user_data, name);
    }
  }
}

bool elf_file_visit(const char *path, const elf_visitor *visitor) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(file, ELF_C_READ, NULL);
  const bool is_elf = elf_kind(elf) == ELF_K_ELF;
  if (is_elf && visitor->note) visit_notes(elf, visitor);
  for (Elf_Scn *section = NULL; is_elf && (section = elf_nextscn(elf, section));) {
    visit_section(elf, section, visitor);
  }
  elf_end(elf);
  close(file);
  return is_elf;
}

#include "core/loader/manifest.h"

#include "core/base/limits.h"
#include "opdock/manifest.h"

enum { MOST_NOTE_STRINGS = 5 };

static od_status refuse(const char *cause) { return od_errorf(OD_INVALID_ARGUMENT, "%s", cause); }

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
  if (type < OD_NOTE_PLUGIN || type > OD_NOTE_SUFFIX) return OD_OK;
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
  if (type == OD_NOTE_SUFFIX) return *strings[0] ? list_push(&self->suffixes, strings[0]) : OD_OK;
  if (type == OD_NOTE_OP) return list_push(&self->ops, strings[0]);
  manifest_kernel *kernel = ARENA_NEW(memory, manifest_kernel, 1);
  if (!kernel) return od_out_of_memory();
  *kernel = (manifest_kernel){number, strings[0], strings[1], strings[2], strings[3], strings[4]};
  return list_push(&self->kernels, kernel);
}

// The manifest's strings point into the copy of the segment.
static od_status read_notes(const elf_file *file, const ElfW(Phdr) * segment, arena *memory,
                            manifest *self) {
  const uint64_t bytes = segment->p_filesz;
  char *notes = arena_array(memory, 1, bytes);
  if (!notes) return od_out_of_memory();
  OD_TRY(elf_read(file, segment->p_offset, notes, bytes));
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

od_status manifest_read(const elf_file *file, arena *memory, manifest *out_manifest) {
  uint64_t room = MAX_MANIFEST_BYTES;
  for (int i = 0; i < file->header.e_phnum; i++) {
    const ElfW(Phdr) *segment = &file->segments[i];
    if (segment->p_type != PT_NOTE) continue;
    if (segment->p_filesz > file->size) return refuse("its notes are damaged");
    if (segment->p_filesz > room) return refuse("its notes are above the limit of 64 MiB");
    room -= segment->p_filesz;
    OD_TRY(read_notes(file, segment, memory, out_manifest));
  }
  if (!out_manifest->name) manifest_free(out_manifest);
  return OD_OK;
}

void manifest_free(manifest *self) {
  list_free(&self->cpu_features);
  list_free(&self->device_kinds);
  list_free(&self->suffixes);
  list_free(&self->ops);
  list_free(&self->kernels);
  *self = (manifest){0};
}

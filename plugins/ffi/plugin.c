// Turns functions of C libraries into ops, as each NAME.ffi.ini describes. See docs/ffi.md.
#include <dlfcn.h>

#include "plugins/ffi/call.h"
#include "plugins/ffi/library.h"
#include "plugins/ffi/signature.h"
#include "plugins/ffi/sizes.h"

#define FORMAT_VERSION "1"

enum { MAX_OPS = 1024 };

typedef struct file_op {
  const entry *heading;  // This and the notes are valid during `init`.
  binding_notes notes;
  binding binding;
} file_op;

// The plugin's state, for one file.
typedef struct bound_file {
  void *library;
  int op_count;
  file_op *ops[MAX_OPS];
} bound_file;

// The keys before the first op. The version comes first, since it gives the rest their meaning.
static od_status parse_preamble(const entry_list *entries, const entry **out_library, int *line) {
  const entry *version = NULL, *stray = NULL;
  for (const entry *item = entries->items; item < entries->items + entries->count && item->key;
       item++) {
    if (same(item->key, "version") && !version) {
      version = item;
    } else if (same(item->key, "library") && !*out_library) {
      *out_library = item;
    } else if (!stray) {
      stray = item;
    }
  }
  *line = version ? version->line : 1;
  if (!version) return MISTAKE("the file must start with 'version = " FORMAT_VERSION "'");
  if (!same(version->value, FORMAT_VERSION)) {
    return MISTAKE("this opdock reads version " FORMAT_VERSION " of the format, not '%.40s'",
                   version->value);
  }
  if (stray) {
    *line = stray->line;
    return MISTAKE("'%.60s': before the first [OpName] come only version and library, once each",
                   stray->key);
  }
  if (*out_library) *line = (*out_library)->line;
  if (*out_library && *(*out_library)->value) return OD_OK;
  return MISTAKE("the file must name a library before its ops, as in 'library = libm.so.6'");
}

static od_status parse_op(bound_file *file, const entry *heading, int count, int *line) {
  *line = heading->line;
  const char *text = heading->value;
  name word;
  OD_TRY(take_name(&text, "the op's name", &word));
  OD_TRY(expect_end(&text));
  for (int i = 0; i < file->op_count; i++) {
    const entry *earlier = file->ops[i]->heading;
    if (same(earlier->value, word.text)) return MISTAKE("line %d has this op too", earlier->line);
  }
  if (file->op_count == MAX_OPS) return MISTAKE("the file has over %d ops", MAX_OPS);
  file_op *op = calloc(1, sizeof *op);
  if (!op) return od_out_of_memory();
  file->ops[file->op_count++] = op;
  op->heading = heading;
  return binding_parse(heading, count, &op->binding, &op->notes, line);
}

static od_status parse_ops(bound_file *file, const entry_list *entries, int *line) {
  for (int first = 0; first < entries->count; first++) {
    const entry *heading = &entries->items[first];
    if (heading->key) continue;
    int count = 1;
    while (first + count < entries->count && heading[count].key) count++;
    OD_TRY(od_status_prefix(parse_op(file, heading, count, line), "[%s]", heading->value));
  }
  return file->op_count ? OD_OK : MISTAKE("no op follows; start one with '[OpName]'");
}

static od_status register_op(od_registrar *registrar, file_op *op) {
  char *signature = NULL;
  od_status status = signature_write(&op->binding, &op->notes, &signature);
  const od_op_def def = {.struct_size = sizeof def,
                         .name = op->heading->value,
                         .signature = signature,
                         .shape = sizes_infer_shapes,
                         .doc = op->notes.doc,
                         .user_data = &op->binding};
  if (!status) status = od_register_op(registrar, &def);
  free(signature);
  OD_TRY(status);
  const od_kernel_def kernel = {.struct_size = sizeof kernel,
                                .priority = OD_PRIORITY_DEFAULT,
                                .op = def.name,
                                .device = OD_DEVICE_CPU,
                                .compute = call_compute,
                                .create = call_create,
                                .destroy = free,
                                .flags = OD_KERNEL_CONCURRENT,
                                .user_data = &op->binding};
  return od_register_kernel(registrar, &kernel);
}

// The whole text is checked before the library's code runs.
static od_status bind_file(bound_file *file, const entry_list *entries, od_registrar *registrar,
                           int *line) {
  const entry *library = NULL;
  OD_TRY(parse_preamble(entries, &library, line));
  OD_TRY(parse_ops(file, entries, line));
  *line = library->line;
  OD_TRY(library_open(library->value, registrar->source, &file->library));
  for (int i = 0; i < file->op_count; i++) {
    file_op *op = file->ops[i];
    *line = op->notes.function_line;
    OD_TRY(od_status_prefix(library_bind(file->library, &op->binding), "[%s]", op->heading->value));
    *line = op->heading->line;
    OD_TRY(register_op(registrar, op));
  }
  return OD_OK;
}

static void release_file(void *state) {
  bound_file *file = state;
  if (!file) return;
  for (int i = 0; i < file->op_count; i++) free(file->ops[i]);
  if (file->library) dlclose(file->library);
  free(file);
}

static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data;
  const char *source = registrar->source;
  if (!source) return OD_OK;
  bound_file *file = calloc(1, sizeof *file);
  if (!file) return od_out_of_memory();
  entry_list entries = {0};
  int line;
  od_status status = entries_read(source, &entries, &line);
  if (!status) status = bind_file(file, &entries, registrar, &line);
  entries_free(&entries);
  if (!status) {
    *out_state = file;
    return OD_OK;
  }
  release_file(file);
  if (!line) return od_status_prefix(status, "%s", source);
  return od_status_prefix(status, "%s:%d", source, line);
}

OD_PROVIDES_SUFFIX(".ffi.ini");
// Staying mapped makes every context share one copy of it, and so the lock on unsafe calls.
OD_PLUGIN_WITH_STATE("ffi", OD_RELEASE, init, release_file, OD_PLUGIN_STAYS_MAPPED);

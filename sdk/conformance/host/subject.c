#include "sdk/conformance/host/subject.h"

#include <dlfcn.h>
#include <fenv.h>
#include <float.h>
#include <link.h>
#include <sys/stat.h>

#include "opdock/manifest.h"
#include "sdk/conformance/host/elf_file.h"
#include "sdk/conformance/host/heap.h"
#include "sdk/conformance/host/proxy.h"
#include "sdk/conformance/host/threads.h"

typedef struct registration {
  subject *owner;
  bool has_failed;
  od_registrar visible;
} registration;

enum { MAX_WRITABLE_SEGMENTS = 4 };

static od_string writable_segments[MAX_WRITABLE_SEGMENTS];

static int note_segments(struct dl_phdr_info *info, size_t size, void *library_map) {
  (void)size;
  const struct link_map *map = library_map;
  if (info->dlpi_addr != map->l_addr) return 0;
  uintptr_t end = 0;
  int writable_count = 0;
  for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
       each++) {
    if (each->p_type != PT_LOAD) continue;
    const uintptr_t begin = info->dlpi_addr + each->p_vaddr;
    end = begin + each->p_memsz;
    if (each->p_flags & PF_W && writable_count < MAX_WRITABLE_SEGMENTS) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      writable_segments[writable_count++] = (od_string){(const char *)begin, each->p_memsz};
    }
  }
  heap_set_plugin_code(info->dlpi_addr, end);
  return 1;
}

uint64_t subject_digest_globals(void) {
  uint64_t digest = 1;
  for (int i = 0; i < MAX_WRITABLE_SEGMENTS; i++) {
    digest = digest_bytes(digest, writable_segments[i].data, writable_segments[i].size);
  }
  return digest;
}

static void expect_driver(void *unused, const manifest_note *note) {
  (void)unused;
  if (note->type != OD_NOTE_DEVICE) return;
  heap_ignore_libraries();
  current_job->may_print = true;
}

od_plugin_entry_fn subject_map(const settings *given, void **out_library) {
  elf_file_visit(given->library, &(elf_visitor){.note = expect_driver});
  // As the core does, this undoes what the constructor of -ffast-math sets.
  fenv_t environment;
  fegetenv(&environment);
  *out_library = dlopen(given->library, RTLD_NOW | RTLD_LOCAL);
  fesetenv(&environment);
  od_plugin_entry_fn entry =
      *out_library ? (od_plugin_entry_fn)dlsym(*out_library, OD_PLUGIN_ENTRY_NAME) : NULL;
  struct link_map *map;
  if (!entry || dlinfo(*out_library, RTLD_DI_LINKMAP, &map) != 0) {
    job_fail(current_job->check, "it cannot be loaded: %s", dlerror());
  }
  dl_iterate_phdr(note_segments, map);
  return entry;
}

static od_guard_fn plugin_guard;
static int open_count;

od_guard_fn subject_guard(void) { return plugin_guard; }

// What arithmetic shows of the thread's floating-point mode, on any processor.
typedef struct float_mode {
  int rounding, traps;
  bool flushes_results, flushes_inputs;
} float_mode;

static float_mode float_mode_now(void) {
  static const volatile float smallest_normal = FLT_MIN, subnormal = FLT_MIN / 2;
  static const volatile float one = 1, nearly_epsilon = 0.75f * FLT_EPSILON;
  float_mode mode = {.traps = fegetexcept()};
  if (mode.traps) return mode;
  const float halved = smallest_normal / 2;
  uint32_t bits;
  memcpy(&bits, &halved, sizeof bits);
  mode.flushes_results = !bits;
  mode.flushes_inputs = subnormal * 4 == 0;
  mode.rounding = (one + nearly_epsilon == 1) + 2 * (-one - nearly_epsilon == -1);
  return mode;
}

static void require_float_mode(float_mode before) {
  const float_mode now = float_mode_now();
  job_mark(CHECK_FLOAT_MODE);
  const char *change = NULL;
  if (now.rounding != before.rounding) change = "the direction of rounding";
  if (now.flushes_inputs != before.flushes_inputs) change = "denormals-are-zero";
  if (now.flushes_results != before.flushes_results) change = "flush-to-zero";
  if (now.traps != before.traps) change = "which floating-point exceptions trap";
  if (!change) return;
  job_fail(CHECK_FLOAT_MODE, "it changed %s on its caller's thread, and did not restore that",
           change);
}

od_status subject_call(od_status (*body)(void *argument), void *argument) {
  const float_mode before = float_mode_now();
  od_status status = plugin_guard ? plugin_guard(body, argument) : body(argument);
  require_float_mode(before);
  return status;
}

typedef struct cleanup_call {
  void (*callback)(void *argument);
  void *argument;
} cleanup_call;

static od_status call_cleanup(void *untyped) {
  const cleanup_call *call = untyped;
  call->callback(call->argument);
  return OD_OK;
}

void subject_clean_up(void (*callback)(void *argument), void *argument) {
  if (!callback) return;
  od_status status = subject_call(call_cleanup, &(cleanup_call){callback, argument});
  if (status) job_fail(CHECK_CRASH, "in a callback that cannot fail, %s", status->message);
}

// A field that the plugin's struct is too small to have reads as zero. The copy keeps a smaller
// size, from which the core tells which dtypes the plugin knows.
static void read_sized(void *copy, size_t size, const void *given) {
  const uint32_t given_size = *(const uint32_t *)given;
  memset(copy, 0, size);
  memcpy(copy, given, given_size < size ? given_size : size);
  if (given_size > size) *(uint32_t *)copy = (uint32_t)size;
}

// Makes room for one more item, doubling at each power of two.
static void *grown(void *items, int32_t count, size_t size) {
  if (count & (count - 1)) return items;
  void *larger = must_allocate(2 * (size_t)count + 1, size);
  if (count) memcpy(larger, items, (size_t)count * size);
  free(items);
  return larger;
}

static void keep_strings(subject *self, const char **const *fields) {
  for (; *fields; fields++) {
    const char *text = **fields ? **fields : "";
    char *copy = memcpy(must_allocate(strlen(text) + 1, 1), text, strlen(text) + 1);
    self->strings = grown(self->strings, self->string_count, sizeof *self->strings);
    **fields = self->strings[self->string_count++] = copy;
  }
}

static registration *registration_of(od_registrar *registrar) {
  return PROXY_OF(registration, registrar);
}

// What fails to be registered is kept all the same, so that it is released with the rest.
static od_status end_registering(od_registrar *registrar, heap_phase phase) {
  heap_enter(phase);
  if (!heap_next_fails()) return OD_OK;
  registration_of(registrar)->has_failed = true;
  return od_out_of_memory();
}

od_status subject_register_op(od_registrar *registrar, const od_op_def *def) {
  subject *self = registration_of(registrar)->owner;
  const heap_phase phase = heap_enter(PHASE_NONE);
  self->ops = grown(self->ops, self->op_count, sizeof *self->ops);
  od_op_def *op = &self->ops[self->op_count++];
  read_sized(op, sizeof *op, def);
  keep_strings(self, (const char **[]){&op->name, &op->signature, &op->doc, &op->gradient, NULL});
  return end_registering(registrar, phase);
}

od_status subject_register_kernel(od_registrar *registrar, const od_kernel_def *def) {
  subject *self = registration_of(registrar)->owner;
  const heap_phase phase = heap_enter(PHASE_NONE);
  self->entries = grown(self->entries, self->entry_count, sizeof *self->entries);
  od_kernel_def *entry = &self->entries[self->entry_count++];
  read_sized(entry, sizeof *entry, def);
  keep_strings(self, (const char **[]){&entry->op, &entry->device, &entry->constraints,
                                       &entry->label, &entry->cpu_features, &entry->host_memory,
                                       &entry->in_place, &entry->device_memory, NULL});
  return end_registering(registrar, phase);
}

od_status subject_register_device(od_registrar *registrar, const od_device_def *def) {
  subject *self = registration_of(registrar)->owner;
  const heap_phase phase = heap_enter(PHASE_NONE);
  self->devices = grown(self->devices, self->device_count, sizeof *self->devices);
  od_device_def *device = &self->devices[self->device_count++];
  read_sized(device, sizeof *device, def);
  keep_strings(self, (const char **[]){&device->kind, &device->description, NULL});
  return end_registering(registrar, phase);
}

static int compare_ops(const void *a, const void *b) {
  return strcmp(((const od_op_def *)a)->name, ((const od_op_def *)b)->name);
}

static int compare_entries(const void *a, const void *b) {
  const od_kernel_def *left = a, *right = b;
  int order = strcmp(left->op, right->op);
  if (!order) order = strcmp(left->device, right->device);
  if (!order) order = strcmp(left->label, right->label);
  if (!order) order = (left->priority > right->priority) - (left->priority < right->priority);
  if (!order) order = strcmp(left->cpu_features, right->cpu_features);
  if (!order) order = (left->alignment > right->alignment) - (left->alignment < right->alignment);
  if (!order) order = (int)left->compute_capability - (int)right->compute_capability;
  return order ? order : strcmp(left->constraints, right->constraints);
}

// The order of registration depends on the compiler's flags, and a replay must not.
static void sort_definitions(subject *self) {
  if (self->ops) qsort(self->ops, (size_t)self->op_count, sizeof *self->ops, compare_ops);
  if (self->entries)
    qsort(self->entries, (size_t)self->entry_count, sizeof *self->entries, compare_entries);
}

static od_status call_init(void *untyped) {
  registration *collected = untyped;
  subject *self = collected->owner;
  return self->plugin.init(self->plugin.user_data, &collected->visible, &self->state);
}

static od_status start(const settings *given, const char *source, subject *self) {
  const od_plugin *described = subject_map(given, &self->library)(OD_ABI_VERSION);
  open_count++;
  if (!described) return od_errorf(OD_FAILED_PRECONDITION, "its entry point declined this ABI");
  read_sized(&self->plugin, sizeof self->plugin, described);
  plugin_guard = self->plugin.guard;
  guarded *memory = proxy_take_struct(sizeof(registration), "the od_registrar");
  registration *collected = guard_data(memory);
  *collected = (registration){
      .owner = self,
      .visible = {proxy_struct_size(sizeof(od_registrar)), proxy_host(), given->library, source}};
  const heap_phase phase = heap_enter(PHASE_INIT);
  od_status status = subject_call(call_init, collected);
  heap_enter(phase);
  self->is_started = !status;
  if (!status && collected->has_failed) status = od_out_of_memory();
  guard_release(memory);
  sort_definitions(self);
  if (!status) return OD_OK;
  // The plugin's own error would not outlive its mapping.
  od_status copy = od_errorf(status->code, "%s", status->message);
  od_status_free(status);
  return copy;
}

od_status subject_open(const settings *given, subject *self) {
  *self = (subject){0};
  if (given->source) {
    self->provider = must_allocate(1, sizeof *self->provider);
    OD_TRY(start(given, NULL, self->provider));
  }
  return start(given, given->source, self);
}

// The core keeps a plugin mapped if it may leave threads. The folder has a link for each thread,
// besides the usual two.
static bool has_other_threads(void) {
  struct stat facts;
  return stat("/proc/self/task", &facts) == 0 && facts.st_nlink > 3;
}

static void stop(subject *self) {
  for (const od_device_def *each = self->devices; each < self->devices + self->device_count;
       each++) {
    subject_clean_up(each->release, each->user_data);
  }
  for (const od_kernel_def *each = self->entries; each < self->entries + self->entry_count;
       each++) {
    subject_clean_up(each->release, each->user_data);
  }
  for (const od_op_def *each = self->ops; each < self->ops + self->op_count; each++) {
    subject_clean_up(each->release, each->user_data);
  }
  if (self->is_started) subject_clean_up(self->plugin.shutdown, self->state);
  if (self->library && !(self->plugin.flags & OD_PLUGIN_STAYS_MAPPED)) {
    // Contexts may share a pool of threads, which the last of them ends.
    if (!--open_count) require_threads_ended();
    if (!has_other_threads()) dlclose(self->library);
  }
  for (int32_t i = 0; i < self->string_count; i++) free(self->strings[i]);
  free(self->strings);
  free(self->ops);
  free(self->entries);
  free(self->devices);
}

void subject_close(subject *self) {
  stop(self);
  if (self->provider) stop(self->provider);
  free(self->provider);
}

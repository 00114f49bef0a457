// Loads the plugin, and describes what it registers.
#include "sdk/isolate/worker/guest.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include "opdock/isolation.h"
#include "opdock/tensor.h"

guest plugin;

static arena memory;
static od_status first_error;  // Of a registration, which the plugin may ignore.

static od_status remember(od_status status) {
  if (status && !first_error) first_error = od_errorf(status->code, "%s", status->message);
  return status;
}

// A struct that starts with its size. The fields that its maker lacked stay zero.
static void copy_sized(void *copy, size_t size, const void *original) {
  const size_t given = *(const uint32_t *)original;
  memset(copy, 0, size);
  memcpy(copy, original, given < size ? given : size);
}

static od_status copy_texts(const char **const *texts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (*texts[i] && !(*texts[i] = arena_format(&memory, "%s", *texts[i])))
      return od_out_of_memory();
  }
  return OD_OK;
}

static od_status refuse_objects(const char *op, const od_arg_schema *const *args, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (od_dtype_kind_of(args[i]->dtype) != OD_KIND_OBJECT) continue;
    return od_errorf(OD_FAILED_PRECONDITION,
                     "it cannot be isolated, since '%s' of its op %s is a %s", args[i]->name, op,
                     od_dtype_name(args[i]->dtype));
  }
  return OD_OK;
}

// The host reports an op that is not well formed.
static od_status require_plain_arguments(const od_op_def *def) {
  const od_op_def bare = {.struct_size = sizeof bare,
                          .name = def->name,
                          .signature = def->signature,
                          .flags = def->flags};
  const od_schema *schema = NULL;
  od_status flaw = od_context_register_op(plugin.context, &bare);
  if (!flaw) flaw = od_context_find_op(plugin.context, def->name, &schema);
  od_status_free(flaw);
  if (flaw) return OD_OK;
  OD_TRY(refuse_objects(def->name, schema->inputs, schema->input_count));
  return refuse_objects(def->name, schema->outputs, schema->output_count);
}

static od_status register_op(od_registrar *registrar, const od_op_def *given) {
  (void)registrar;
  od_op_def *more = reallocarray(plugin.ops, (size_t)plugin.op_count + 1, sizeof *more);
  if (!more) return remember(od_out_of_memory());
  od_op_def *def = (plugin.ops = more) + plugin.op_count++;
  copy_sized(def, sizeof *def, given);
  OD_TRY(remember(copy_texts(
      (const char **const[]){&def->name, &def->signature, &def->doc, &def->gradient}, 4)));
  return remember(require_plain_arguments(def));
}

static od_status register_kernel(od_registrar *registrar, const od_kernel_def *given) {
  (void)registrar;
  od_kernel_def *more = reallocarray(plugin.entries, (size_t)plugin.entry_count + 1, sizeof *more);
  if (!more) return remember(od_out_of_memory());
  od_kernel_def *def = (plugin.entries = more) + plugin.entry_count++;
  copy_sized(def, sizeof *def, given);
  if (!def->compute || !def->op)
    return remember(od_errorf(OD_INVALID_ARGUMENT, "a kernel has no op, or no `compute`"));
  return remember(copy_texts((const char **const[]){&def->op, &def->device, &def->constraints,
                                                    &def->label, &def->cpu_features},
                             5));
}

static od_status register_device(od_registrar *registrar, const od_device_def *def) {
  (void)registrar, (void)def;
  return remember(
      od_errorf(OD_FAILED_PRECONDITION, "it cannot be isolated, since it provides a device"));
}

static od_status allocate_tensor(od_stream *stream, od_dtype dtype, od_shape shape,
                                 od_tensor **out_tensor) {
  (void)stream;
  return od_context_allocate_tensor(plugin.context, dtype, shape, out_tensor);
}

static od_status open_entry_point(const char *library) {
  void *code = dlopen(plugin.copy ? plugin.copy : library, RTLD_NOW | RTLD_LOCAL);
  if (!code) return od_errorf(OD_FAILED_PRECONDITION, "it cannot be loaded: %s", dlerror());
  const od_plugin_entry_fn entry = (od_plugin_entry_fn)dlsym(code, OD_PLUGIN_ENTRY_NAME);
  if (!entry)
    return od_errorf(OD_INVALID_ARGUMENT,
                     "it has no entry point: it does not export " OD_PLUGIN_ENTRY_NAME);
  const od_plugin *described = entry(OD_ABI_VERSION);
  if (described) copy_sized(&plugin.entry, sizeof plugin.entry, described);
  const uint32_t version = plugin.entry.abi_version;
  if (version >> 16 != OD_ABI_MAJOR || version > OD_ABI_VERSION) {
    return od_errorf(OD_FAILED_PRECONDITION, "it does not run on ABI %d.%d", OD_ABI_MAJOR,
                     OD_ABI_MINOR);
  }
  return plugin.entry.name && plugin.entry.init
             ? OD_OK
             : od_errorf(OD_INVALID_ARGUMENT, "its entry point gave no name, or no `init`");
}

static od_status open_lender(void) {
  const od_context_options options = {
      .struct_size = sizeof options,
      .flags = OD_CONTEXT_NO_DISCOVERY,
      .memory_budget_bytes = plugin.memory_budget_bytes,
      .guard = plugin.entry.guard,
      .lock_path = "",
      .record_path = "",
      .isolation = &(od_isolation){.struct_size = sizeof(od_isolation), .mode = OD_ISOLATE_LISTED}};
  const od_op_def op = {.struct_size = sizeof op,
                        .name = "worker.Lend",
                        .signature = "() -> ()",
                        .flags = OD_OP_STATEFUL};
  const od_kernel_def kernel = {.struct_size = sizeof kernel,
                                .op = op.name,
                                .device = OD_DEVICE_CPU,
                                .compute = lent_compute,
                                .flags = OD_KERNEL_CONCURRENT};
  OD_TRY(od_context_create(&options, &plugin.context));
  OD_TRY(od_context_register_op(plugin.context, &op));
  OD_TRY(od_context_register_kernel(plugin.context, &kernel));
  return od_prepare(plugin.context, &(od_op_call){.struct_size = sizeof(od_op_call), .op = op.name},
                    NULL, 0, &plugin.lender);
}

static od_status call_init(void *registrar) {
  return plugin.entry.init(plugin.entry.user_data, registrar, &plugin.state);
}

od_status guest_start(const char *library, const char *source) {
  plugin.host = (od_host){.struct_size = sizeof(od_host),
                          .abi_version = OD_ABI_VERSION,
                          .register_op = register_op,
                          .register_kernel = register_kernel,
                          .register_device = register_device,
                          .tensor_allocate = allocate_tensor,
                          .tensor_view = od_tensor_view,
                          .tensor_move_to = od_tensor_move_to,
                          .tensor_copy_elements = od_tensor_copy_elements,
                          .tensor_zero = od_tensor_zero,
                          .tensor_retain = od_tensor_retain,
                          .tensor_release = od_tensor_release};
  offer_node_functions(&plugin.host);
  offer_call_functions(&plugin.host);
  OD_TRY(open_entry_point(library));
  OD_TRY(open_lender());
  od_status status =
      guarded(call_init, &(od_registrar){sizeof(od_registrar), &plugin.host, library, source});
  if (!first_error) return status;
  od_status_free(status);
  return first_error;
}

static void put_op(wire *out, const od_op_def *def) {
  put_int(out, def->struct_size);
  const char *const texts[] = {def->name, def->signature, def->doc, def->gradient};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) put_text(out, texts[i]);
  put_int(out, def->flags);
  put_int(out, def->version);
  put_int(out, def->shape != NULL);
}

static void put_entry(wire *out, const od_kernel_def *def) {
  put_int(out, def->struct_size);
  const char *const texts[] = {def->op, def->device, def->constraints, def->label,
                               def->cpu_features};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) put_text(out, texts[i]);
  const int64_t numbers[] = {def->priority, (int64_t)def->flags, def->alignment,
                             def->compute_capability, def->create != NULL};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) put_int(out, numbers[i]);
}

static void put_file_state(wire *out, const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0) return;
  put_int(out, facts.st_size);
  put_int(out, facts.st_mtim.tv_sec);
  put_int(out, facts.st_mtim.tv_nsec);
}

// The system's libraries may be upgraded under a running host.
static int put_library_state(struct dl_phdr_info *library, size_t size, void *out) {
  (void)size;
  const char *path = library->dlpi_name;
  const bool is_exempt = strncmp(path, "/lib", 4) == 0 || strncmp(path, "/usr/lib", 8) == 0 ||
                         strncmp(path, "/proc/", 6) == 0 || strstr(path, "/libopdock.so");
  if (!is_exempt) put_file_state(out, path);
  return 0;
}

od_status serve_start(server *self) {
  self->in.decoded = &memory;
  const char *library = get_text(&self->in), *source = get_text(&self->in);
  plugin.memory_budget_bytes = (uint64_t)get_int(&self->in);
  OD_TRY(wire_finish(&self->in));
  OD_TRY(guest_start(library, *source ? source : NULL));
  put_status(&self->out, OD_OK);
  put_text(&self->out, plugin.entry.name);
  put_text(&self->out, plugin.entry.version);
  put_int(&self->out, plugin.op_count);
  for (int64_t i = 0; i < plugin.op_count; i++) put_op(&self->out, &plugin.ops[i]);
  put_int(&self->out, plugin.entry_count);
  for (int64_t i = 0; i < plugin.entry_count; i++) put_entry(&self->out, &plugin.entries[i]);
  // The host holds a later worker to all of this reply, so that it cannot quietly run other code.
  put_file_state(&self->out, source);
  dl_iterate_phdr(put_library_state, &self->out);
  return OD_OK;
}

static od_status call_shutdown(void *unused) {
  (void)unused;
  for (const od_kernel_def *def = plugin.entries; def < plugin.entries + plugin.entry_count;
       def++) {
    if (def->release) def->release(def->user_data);
  }
  for (const od_op_def *def = plugin.ops; def < plugin.ops + plugin.op_count; def++) {
    if (def->release) def->release(def->user_data);
  }
  if (plugin.entry.shutdown) plugin.entry.shutdown(plugin.state);
  return OD_OK;
}

od_status serve_stop(server *self) {
  put_status(&self->out, guarded(call_shutdown, NULL));
  (void)fflush(NULL);
  return OD_OK;
}

// A plugin whose entry point and manifest are written out, so that they can be wrong.
#include "tests/sdk/conformance/fault.h"

static int entries, starts;
static void *shared_buffer;

#ifdef FAULT_exports_helper
OD_EXPORT int helper(void);
int helper(void) { return entries; }
#endif

static od_status nothing(void *kernel, od_compute *call) {
  (void)kernel, (void)call;
  return OD_OK;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the mistakes are meant.
static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data;
  if (HAS("unavailable")) return od_errorf(OD_UNAVAILABLE, "the dongle is not plugged in");
  if (HAS("init_crashes")) abort();
  if (HAS("starts_once") && starts++) return od_errorf(OD_INTERNAL, "it has started already");
  if (HAS("exact_host_size") && registrar->host->struct_size != sizeof(od_host)) {
    return od_errorf(OD_FAILED_PRECONDITION, "the host has another size");
  }
  od_op_def op = {.struct_size = sizeof op, .name = "Nothing", .signature = "() -> ()"};
  OD_TRY(od_register_op(registrar, &op));
  op.name = HAS("redefines_relu") ? "Relu" : "Secret";
  if (HAS("hides_op") || HAS("redefines_relu")) OD_TRY(od_register_op(registrar, &op));
  OD_TRY(od_register_kernel(registrar, &(od_kernel_def){.struct_size = sizeof(od_kernel_def),
                                                        .priority = HAS("misstates_priority"),
                                                        .op = "Nothing",
                                                        .device = OD_DEVICE_CPU,
                                                        .compute = nothing}));
  char *state = shared_buffer = *out_state = opaque(malloc(32));
  if (!state && !HAS("init_ignores_null")) return od_out_of_memory();
  *(volatile char *)state = 0;  // NOLINT(clang-analyzer-core.NullDereference)
  return OD_OK;
}
// NOLINTEND(clang-analyzer-unix.Malloc)

static void stop(void *state) {
  if (HAS("keeps_state_in_global") && state != shared_buffer) abort();
  if (!HAS("shutdown_leaks")) free(state);
}

OD_EXPORT const od_plugin *od_plugin_entry(uint32_t host_abi_version);
const od_plugin *od_plugin_entry(uint32_t host_abi_version) {
  static const od_plugin plugin = {.struct_size = sizeof plugin,
                                   .abi_version = OD_ABI_VERSION,
                                   .name = "loading",
                                   .version = "1.0.0",
                                   .init = init,
                                   .shutdown = stop};
  if (HAS("entry_counts")) ++*(int *)opaque(&entries);
  if (HAS("accepts_any_major")) return &plugin;
  if (HAS("needs_exact_version") && host_abi_version != OD_ABI_VERSION) return NULL;
  return host_abi_version >> 16 == OD_ABI_MAJOR ? &plugin : NULL;
}

OD_DETAIL_NOTE(0, OD_NOTE_PLUGIN, OD_ABI_VERSION,
               OD_MANIFEST_FORMAT
               "\0loading\0"
               "1.0.0");
OD_DETAIL_NOTE(1, OD_NOTE_OP, 0, "Nothing");
OD_DETAIL_NOTE(2, OD_NOTE_KERNEL, 0, "Nothing\0cpu\0\0\0");
#ifdef FAULT_announces_ghost
OD_DETAIL_NOTE(3, OD_NOTE_OP, 0, "Ghost");
#endif

// All-or-nothing registration: definitions are collected and checked, and reach the registry
// together or not at all.
#ifndef CORE_REGISTRY_REGISTRAR_H_
#define CORE_REGISTRY_REGISTRAR_H_

#include "core/registry/registry.h"

typedef struct registration {
  od_registrar visible;
  plugin *plugin;
  arena memory;  // Passes to the plugin on success.
  pointer_list ops;
  pointer_list kernels;
  pointer_list devices;
  od_status first_error;
} registration;

// `provider` is null, or the plugin whose code reads the file of `source`.
registration registrar_begin(plugin *source, const plugin *provider);

// Fails unless what has been collected defines each op of `replaced` as that plugin does.
OD_MUST_USE od_status registrar_check_replaces(const registration *self, const registry *target,
                                               const plugin *replaced);

// Ends the registration. It commits unless `status`, which it consumes, or any registration is an
// error; otherwise it releases what was collected. To commit, the caller holds the catalog's lock.
OD_MUST_USE od_status registrar_end(registration *self, registry *target, od_status status);

// Entries of the host table.
od_status host_register_op(od_registrar *visible, const od_op_def *def);
od_status host_register_kernel(od_registrar *visible, const od_kernel_def *def);
od_status host_register_device(od_registrar *visible, const od_device_def *def);

#endif  // CORE_REGISTRY_REGISTRAR_H_

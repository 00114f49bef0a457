// All-or-nothing registration: definitions are collected and checked, and reach the registry
// together or not at all.
#ifndef CORE_LOADER_REGISTRAR_H_
#define CORE_LOADER_REGISTRAR_H_

#include "core/loader/registry.h"

typedef struct registration {
  od_registrar visible;
  plugin *plugin;
  arena memory;  // Passes to the plugin on success.
  pointer_list ops;
  pointer_list rows;
  pointer_list devices;
  od_status first_error;
} registration;

registration registrar_begin(plugin *owner);

// Ends the registration. It commits unless `status`, which it consumes, or any registration is an
// error; otherwise it releases what was collected. The caller holds the context's lock.
OD_MUST_USE od_status registrar_end(registration *self, registry *target, od_status status);

// Runs a mapped plugin's `init`, and registers what it gives. If it is to take the place of
// another, it must define that one's ops alike. An error is the cause alone.
OD_MUST_USE od_status registrar_initialise(plugin *source, registry *target,
                                           const plugin *replaced);

// Entries of the host table.
od_status host_register_op(od_registrar *visible, const od_op_def *def);
od_status host_register_kernel(od_registrar *visible, const od_kernel_def *def);
od_status host_register_device(od_registrar *visible, const od_device_def *def);

#endif  // CORE_LOADER_REGISTRAR_H_

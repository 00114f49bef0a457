// Changing what a context's tables hold: loading, unloading and reloading plugins, and the host's
// own registrations.
#include "core/api/context.h"
#include "core/loader/discovery.h"
#include "core/registry/registrar.h"

static od_status load(catalog *known, const char *path) {
  plugin *loaded;
  return load_named_plugin(known, path, &loaded);
}

static od_status change_catalog(od_context *context, const char *wanted,
                                od_status (*change)(catalog *known, const char *wanted)) {
  const dispatch_section section = dispatch_enter(&context->dispatcher);
  od_status status = catalog_lock(&context->catalog);
  if (!status) status = catalog_unlock(&context->catalog, change(&context->catalog, wanted));
  if (change != load) kernel_cache_sweep(context->eager.cache);
  return dispatch_leave(section, status);
}

od_status od_context_load_plugin(od_context *context, const char *path) {
  return change_catalog(context, path, load);
}

od_status od_context_unload_plugin(od_context *context, const char *name_or_path) {
  return change_catalog(context, name_or_path, catalog_unload);
}

od_status od_context_reload_plugin(od_context *context, const char *name_or_path) {
  return change_catalog(context, name_or_path, catalog_reload);
}

// Consumes `status`, the outcome of collecting the definition. If a plugin defines the op
// `op_name`, it is loaded first, so that the host's definition or kernel is checked against it.
static od_status commit_for_host(od_context *context, registration *collected, od_status status,
                                 const char *op_name) {
  catalog *known = &context->catalog;
  const op *ignored;
  if (!status && op_name) {
    status = dispatcher_find_announced_op(&context->dispatcher, op_name, &ignored);
  }
  if (!status) status = catalog_lock(known);
  if (status) return registrar_end(collected, &known->registry, status);
  return catalog_unlock(known, registrar_end(collected, &known->registry, OD_OK));
}

od_status od_context_register_op(od_context *context, const od_op_def *def) {
  registration collected = registrar_begin(context->catalog.host, NULL);
  od_status status = host_register_op(&collected.visible, def);
  return commit_for_host(context, &collected, status, status ? NULL : def->name);
}

od_status od_context_register_kernel(od_context *context, const od_kernel_def *def) {
  registration collected = registrar_begin(context->catalog.host, NULL);
  od_status status = host_register_kernel(&collected.visible, def);
  return commit_for_host(context, &collected, status, status ? NULL : def->op);
}

od_status od_context_register_device(od_context *context, const od_device_def *def) {
  registration collected = registrar_begin(context->catalog.host, NULL);
  return commit_for_host(context, &collected, host_register_device(&collected.visible, def), NULL);
}

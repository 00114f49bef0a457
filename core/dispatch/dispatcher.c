#include "core/dispatch/dispatcher.h"

od_status dispatcher_find_op(dispatcher *self, const char *name, const op **out_op) {
  *out_op = NULL;
  OD_TRY(catalog_lock(self->catalog));
  op_entry *entry;
  od_status status = catalog_find_op(self->catalog, name, &entry);
  if (!status) *out_op = entry->definition;
  return catalog_unlock(self->catalog, status);
}

od_status dispatcher_find_announced_op(dispatcher *self, const char *name, const op **out_op) {
  *out_op = NULL;
  OD_TRY(catalog_lock(self->catalog));
  op_entry *entry = map_find(&self->catalog->registry.ops, name);
  od_status status =
      op_entry_is_known(entry) ? catalog_find_op(self->catalog, name, &entry) : OD_OK;
  if (entry) *out_op = entry->definition;
  if (od_status_code(status) == OD_NOT_FOUND) {
    od_status_free(status);
    status = OD_OK;
  }
  return catalog_unlock(self->catalog, status);
}

#include "core/dispatch/reloadable.h"

static od_status make_current(reloadable *self, const void *first) {
  // A version that is made during a reload may mix two builds, so it must count as stale.
  const uint64_t made_at = atomic_load(self->reload_count);
  reloadable_version *made;
  OD_TRY(self->make(self, first, &made));
  made->made_at = made_at;
  atomic_init(&made->checked_at, made_at);
  reloadable_version *earlier = atomic_exchange(&self->current, made);
  if (earlier) rcu_retire(&earlier->retirement, earlier->release, earlier);
  return OD_OK;
}

od_status reloadable_init(reloadable *self, const registry *source, reloadable_maker make,
                          const void *first) {
  self->reload_count = &source->reload_count;
  self->make = make;
  return make_current(self, first);
}

void reloadable_free(reloadable *self) {
  reloadable_version *current = atomic_load(&self->current);
  if (current) current->release(current);
}

static bool is_stale(const reloadable *self, reloadable_version *version) {
  const uint64_t now = atomic_load(self->reload_count);
  for (int64_t i = 0; i < version->op_entries.count; i++) {
    const op_entry *entry = version->op_entries.items[i];
    if (atomic_load(&entry->reloaded_at) > version->made_at) return true;
  }
  atomic_store(&version->checked_at, now);
  return false;
}

od_status reloadable_refresh(reloadable *self) {
  for (reloadable_version *seen; is_stale(self, seen = atomic_load(&self->current));) {
    OD_TRY(mutex_lock_briefly(&self->remaking, "this prepared op or session"));
    od_status status = seen == atomic_load(&self->current) ? make_current(self, NULL) : OD_OK;
    mutex_unlock_briefly(&self->remaking);
    OD_TRY(od_status_prefix(status, "after a plugin was reloaded"));
  }
  return OD_OK;
}

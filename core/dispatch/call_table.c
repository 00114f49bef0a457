#include "core/dispatch/call_table.h"

// It is odd, so stepping by it visits every entry. The order is scattered, which makes the eviction
// of unused entries close to random: a loop over too many calls then still finds most of them.
enum { SCATTERING_STEP = 1531 };

static void free_slots(void *untyped) {
  call_slots *self = untyped;
  for (int64_t i = 0; self && i < self->count; i++) {
    if (self->owned[i]) arena_free(&self->owned[i]->memory);
  }
  free(self);
}

static void add_entry(call_slots *self, size_t slot, cached_call *added) {
  self->owned[self->count++] = added;
  atomic_store_explicit(&self->slots[slot], added, memory_order_release);
}

static void move_entries(call_slots *old, call_slots *fresh, int64_t room,
                         const od_stream *released, bool used_only) {
  for (int64_t i = 0; i < CALL_TABLE_LIMIT && fresh->count < room; i++) {
    cached_call **each = &old->owned[i * SCATTERING_STEP % CALL_TABLE_LIMIT];
    if (!*each || !cached_call_is_current(*each) ||
        (released && (*each)->call.stream == released) ||
        (used_only && !atomic_exchange(&(*each)->was_used, false))) {
      continue;
    }
    size_t slot = (*each)->hash % CALL_TABLE_SLOTS;
    while (atomic_load(&fresh->slots[slot])) slot = (slot + 1) % CALL_TABLE_SLOTS;
    add_entry(fresh, slot, *each);
    *each = NULL;
  }
}

// Without memory for a new table all entries go, and are made again when they are needed.
static void rebuild(call_table *self, int64_t room, const od_stream *released) {
  call_slots *old = atomic_load(&self->current);
  call_slots *fresh = calloc(1, sizeof *fresh);
  if (old && fresh) {
    if (room < old->count) move_entries(old, fresh, room, released, true);
    move_entries(old, fresh, room, released, false);
  }
  atomic_store(&self->current, fresh);
  if (old) rcu_retire(&old->retirement, free_slots, old);
}

bool call_table_insert(call_table *self, cached_call *added, const od_tensor *const *inputs) {
  if (!cached_call_is_current(added)) return false;
  call_slots *slots = atomic_load(&self->current);
  if (!slots || slots->count == CALL_TABLE_LIMIT) {
    rebuild(self, CALL_TABLE_LIMIT - CALL_TABLE_LIMIT / 4, NULL);
    slots = atomic_load(&self->current);
    if (!slots) return false;
  }
  cached_call *found;
  const size_t slot =
      call_slots_probe(slots, added->hash, &added->call, inputs, added->input_count, &found);
  if (found && cached_call_is_current(found)) return false;
  add_entry(slots, slot, added);
  return true;
}

void call_table_sweep(call_table *self, const od_stream *released) {
  if (atomic_load(&self->current)) rebuild(self, CALL_TABLE_LIMIT, released);
}

void call_table_free(call_table *self) { free_slots(atomic_exchange(&self->current, NULL)); }

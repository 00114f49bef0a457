#include "core/base/owner.h"

#include "core/base/fork.h"

typedef struct cleanup {
  const owner *owner;
  void (*callback)(void *argument);
  void *argument;
} cleanup;

static od_status run_callback(void *untyped) {
  const cleanup *self = untyped;
  self->callback(self->argument);
  return OD_OK;
}

void owner_clean_up(const owner *self, void (*callback)(void *argument), void *argument) {
  if (!callback) return;
  if (!self) {
    callback(argument);
  } else if (!self->may_have_threads || self->fork_generation == fork_generation()) {
    od_status_free(owner_call(self, run_callback, &(cleanup){self, callback, argument}));
  }
}

static void run_deferred(void *untyped) {
  const cleanup *self = untyped;
  owner_clean_up(self->owner, self->callback, self->argument);
}

od_status owner_clean_up_with(arena *memory, const owner *self, void (*callback)(void *argument),
                              void *argument) {
  if (!callback) return OD_OK;
  cleanup *kept = arena_copy(memory, &(cleanup){self, callback, argument}, 1, sizeof *kept);
  if (kept) return arena_defer(memory, run_deferred, kept);
  owner_clean_up(self, callback, argument);
  return od_out_of_memory();
}

#include "core/dispatch/next_kernel.h"

#include "core/dispatch/call.h"
#include "core/dispatch/select.h"

static od_status make_next(const kernel *self, next_reason reason) {
  arena memory = {0};
  next_kernel *made = ARENA_NEW(&memory, next_kernel, 1);
  if (!made) return od_out_of_memory();
  made->memory = memory;
  const kernel_request request = {.node = &self->node,
                                  .stream = self->stream,
                                  .flags = OD_NO_FALLBACK,
                                  .is_for_any_alignment = reason == NEXT_FOR_ALIGNMENT,
                                  .failed = reason == NEXT_FOR_FAILURE ? self : self->failed};
  kernel *chosen;
  const dispatch_section section = dispatch_enter(self->dispatcher);
  od_status status =
      dispatch_leave(section, select_kernel(self->dispatcher, &made->memory, &request, &chosen));
  if (!status) made->kernel = chosen;
  if (od_status_code(status) == OD_NOT_FOUND) {
    od_status_free(status);
    status = OD_OK;
  }
  next_kernel *none = NULL;
  if (status || !atomic_compare_exchange_strong(&self->next[reason], &none, made))
    arena_free(&made->memory);
  return status;
}

od_status kernel_find_next(const kernel *self, next_reason reason, const kernel **out_next) {
  if (!atomic_load(&self->next[reason])) OD_TRY(kernel_error(self, make_next(self, reason)));
  *out_next = atomic_load(&self->next[reason])->kernel;
  return OD_OK;
}

static THREAD_LOCAL const kernel *successor;

bool call_hand_over(od_compute *visible) {
  const kernel *self = ((kernel_call *)visible)->kernel;
  od_status_free(self->next ? kernel_find_next(self, NEXT_FOR_FAILURE, &successor) : OD_OK);
  return successor;
}

const kernel *call_take_handed_over(void) {
  const kernel *next = successor;
  successor = NULL;
  return next;
}

// Takes one lane's requests, and sends the replies.
#include "sdk/isolate/worker/guest.h"

// Long enough for the host to copy a large result and the next inputs.
enum { SPIN_NS = 200000 };

static od_status answer(server *self) {
  static od_status (*const functions[])(server *) = {
      [REQUEST_START] = serve_start,     [REQUEST_SHAPE] = serve_shape,
      [REQUEST_CREATE] = serve_create,   [REQUEST_COMPUTE] = serve_compute,
      [REQUEST_DESTROY] = serve_destroy, [REQUEST_STOP] = serve_stop};
  const uint64_t kind = (uint64_t)get_int(&self->in);
  const bool is_known = kind <= REQUEST_STOP && functions[kind];
  // A saved call has nothing else.
  const bool may_be_replayed =
      kind == REQUEST_SHAPE || kind == REQUEST_CREATE || kind == REQUEST_COMPUTE;
  if (!wire_require(&self->in, is_known && (self->door || may_be_replayed)))
    return wire_finish(&self->in);
  OD_TRY(functions[kind](self));
  return wire_finish(&self->out);
}

od_status serve_request(server *self, uint64_t end) {
  arena_buffer buffer;
  arena decoded = arena_in(&buffer);
  self->in = (wire){&self->memory, 0, end, &decoded, OD_OK};
  self->out = wire_writer(&self->memory, self->reply_start = end);
  od_status status = answer(self);
  od_status_free(wire_finish(&self->in));
  od_status_free(wire_finish(&self->out));
  arena_free(&decoded);
  self->in.decoded = NULL;
  region_settle(&self->memory, self->out.at);
  return status;
}

static uint64_t await_request(server *self) {
  bell *request = &self->door->request;
  if (!bell_spin(request, self->seen, SPIN_NS)) {
    while (request->count == self->seen) bell_sleep(request, self->seen, 0);
  }
  self->door->taken = self->seen = request->count;
  return self->door->end;
}

uint64_t reply_and_wait(server *self) {
  atomic_store_explicit(&self->door->start, self->reply_start, memory_order_relaxed);
  atomic_store_explicit(&self->door->end, self->out.at, memory_order_relaxed);
  bell_ring(&self->door->reply);
  return await_request(self);
}

void serve_lane(server *self) {
  for (uint64_t end = await_request(self);; end = reply_and_wait(self)) {
    od_status status = serve_request(self, end);
    if (!status) continue;
    self->out = wire_writer(&self->memory, self->reply_start = 0);
    put_status(&self->out, status);
    od_status_free(wire_finish(&self->out));
  }
}

#include "sdk/isolate/host/pool.h"

#include <pthread.h>

enum { MOST_ATTEMPTS = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pool *pools;
static worker *workers;

void pool_lock(void) { pthread_mutex_lock(&lock); }
void pool_unlock(void) { pthread_mutex_unlock(&lock); }

// The child starts workers of its own, and must not keep its parent's alive.
static void start_child(void) {
  for (worker *each; (each = workers); free(each)) {
    workers = each->next;
    each->monitor = 0;
    worker_close(each);
  }
  for (pool *each = pools; each; each = each->next) {
    each->current = NULL;
    each->is_starting = false;
  }
  pthread_cond_init(&changed, NULL);
  pool_unlock();
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(pool_lock, pool_unlock, start_child);
}

// Under the lock, which it drops while the process ends.
static void release_worker(worker *gone) {
  if (--gone->references) return;
  worker **link = &workers;
  while (*link != gone) link = &(*link)->next;
  *link = gone->next;
  pool_unlock();
  worker_close(gone);
  free(gone);
  pool_lock();
}

static od_status keep_or_compare_description(pool *self, const wire *reply) {
  const char *bytes = reply->memory->latest->base + reply->at;
  const uint64_t size = reply->end - reply->at;
  if (self->description.data) {
    if (size == self->description.size && memcmp(bytes, self->description.data, size) == 0)
      return OD_OK;
    return od_errorf(OD_FAILED_PRECONDITION,
                     "the plugin %s needs a reload: its new worker finds that a file which it uses "
                     "has changed, or registers other things",
                     self->file.source ? self->file.source : self->file.library);
  }
  char *copy = malloc(size + 1);
  if (!copy) return od_out_of_memory();
  self->description = (od_string){memcpy(copy, bytes, size), size};
  return OD_OK;
}

static od_status introduce(pool *self, worker *made) {
  lane *first = made->lanes;
  OD_TRY(lane_begin(made, first));
  wire request = wire_writer(&first->memory, 0), reply;
  put_int(&request, REQUEST_START);
  put_text(&request, self->file.library);
  put_text(&request, self->file.source);
  put_int(&request, (int64_t)self->memory_budget_bytes);
  arena decoded = {0};
  od_status status =
      lane_ask(first, &request, (lane_limits){self->file.start_timeout_ms, NULL}, &decoded, &reply);
  arena_free(&decoded);
  if (first->outcome != LANE_ANSWERED) {
    od_status cause = status;
    status = od_errorf(od_status_code(cause), "%s while starting", od_status_message(cause));
    od_status_free(cause);
  }
  OD_TRY(status);
  OD_TRY(region_reserve(&first->memory, reply.end));
  return keep_or_compare_description(self, &reply);
}

// Under the lock, which it drops while the plugin starts. It is held while the process is spawned,
// so that a fork finds every descriptor.
static od_status start_worker(pool *self, bool *out_blames_worker) {
  worker *made = malloc(sizeof *made);
  if (!made) return od_out_of_memory();
  *made = (worker){.socket = -1,
                   .control.file = -1,
                   .serial = ++self->last_serial,
                   .references = 1,
                   .next = workers};
  workers = made;
  self->is_starting = true;
  od_status status = worker_spawn(made, self->program, self->file.copy);
  pool_unlock();
  if (!status) status = introduce(self, made);
  pool_lock();
  self->is_starting = false;
  pthread_cond_broadcast(&changed);
  if (!status) {
    self->current = made;
    return OD_OK;
  }
  *out_blames_worker = made->lanes->outcome != LANE_ANSWERED;
  self->failures_in_a_row += *out_blames_worker;
  release_worker(made);
  return status;
}

static void retire_if_ended(pool *self) {
  worker *ended = self->current;
  if (!ended || !worker_has_ended(ended)) return;
  self->current = NULL;
  release_worker(ended);
}

static lane *idle_lane(worker *running) {
  for (lane *each = running->lanes; each < running->lanes + MOST_LANES; each++) {
    if (!each->is_busy) return each;
  }
  return NULL;
}

// Under the lock. With a `serial`, it starts no worker, and leaves `*out_lane` null if that one has
// ended.
static od_status take_lane(pool *self, int64_t serial, lane **out_lane, bool *out_blames_worker) {
  for (;;) {
    retire_if_ended(self);
    if (serial && (!self->current || self->current->serial != serial)) return OD_OK;
    if (!self->current && !self->is_starting) OD_TRY(start_worker(self, out_blames_worker));
    worker *running = self->current;
    lane *idle = running ? idle_lane(running) : NULL;
    if (!idle) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    OD_TRY(lane_begin(running, idle));
    idle->is_busy = true;
    running->references++;
    *out_lane = idle;
    return OD_OK;
  }
}

static od_status run_once(pool *self, int64_t serial, lane_fn work, void *argument,
                          lane_outcome *out_outcome) {
  lane *lent = NULL;
  bool failed_to_start = false;
  pool_lock();
  od_status status = take_lane(self, serial, &lent, &failed_to_start);
  pool_unlock();
  *out_outcome = failed_to_start ? LANE_FAILED : LANE_ANSWERED;
  if (!lent) return status;
  status = work(argument, lent);
  lane_end(lent);
  *out_outcome = lent->outcome;
  pool_lock();
  worker *used = lent->worker;
  if (lent->outcome == LANE_FAILED && !used->has_been_blamed) self->failures_in_a_row++;
  used->has_been_blamed |= lent->outcome == LANE_FAILED;
  lent->is_busy = false;
  pthread_cond_broadcast(&changed);
  retire_if_ended(self);
  release_worker(used);
  pool_unlock();
  return status;
}

od_status pool_run(pool *self, lane_fn work, void *argument, bool *out_blames_worker) {
  for (int attempt = 1;; attempt++) {
    lane_outcome outcome;
    od_status status = run_once(self, 0, work, argument, &outcome);
    *out_blames_worker = outcome == LANE_FAILED || outcome == LANE_BYSTANDER;
    if (outcome != LANE_BYSTANDER || attempt == MOST_ATTEMPTS) return status;
    od_status_free(status);
  }
}

void pool_run_in(pool *self, int64_t serial, lane_fn work, void *argument) {
  if (serial) od_status_free(run_once(self, serial, work, argument, &(lane_outcome){0}));
}

od_status pool_open(pool *self) {
  bool blames_worker = false;
  pool_lock();
  self->next = pools;
  pools = self;
  od_status status = start_worker(self, &blames_worker);
  pool_unlock();
  if (!blames_worker) return status;
  od_status named = od_errorf(od_status_code(status), "its worker %s", od_status_message(status));
  od_status_free(status);
  return named;
}

static od_status stop(void *self, lane *lent) {
  wire request = wire_writer(&lent->memory, 0);
  put_int(&request, REQUEST_STOP);
  arena decoded = {0};
  od_status status =
      lane_ask(lent, &request, (lane_limits){((pool *)self)->file.start_timeout_ms, NULL}, &decoded,
               &(wire){0});
  arena_free(&decoded);
  return status;
}

void pool_close(pool *self) {
  pool_run_in(self, self->last_serial, stop, self);
  pool_lock();
  pool **link = &pools;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  if (self->current) release_worker(self->current);
  pool_unlock();
  free((void *)self->description.data);
}

#include "sdk/conformance/checks/concurrency.h"

#include <pthread.h>

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/checks/compare.h"
#include "sdk/conformance/host/heap.h"

// A race needs shared memory that is written. A kernel whose state and globals are seen to change
// is therefore called for much longer, though only for the first few cases.
enum { THREAD_COUNT = 4, LEAST_CALLS = 3, SUSPECT_NS = 250000000, MOST_SUSPECT_CASES = 4 };

typedef struct caller {
  test_case c;
  od_prepared *prepared;
  od_tensor *expected[MAX_TENSORS];
  bool is_valid;
  int64_t end_ns;
  pthread_barrier_t *start;
  pthread_t thread;
} caller;

static od_status call(const caller *self, od_tensor **outputs) {
  const od_tensor *inputs[MAX_TENSORS];
  first_inputs(&self->c, inputs);
  return od_prepared_run(self->prepared, inputs, outputs);
}

static void *call_repeatedly(void *untyped) {
  const caller *self = untyped;
  const int output_count = (int)od_prepared_output_count(self->prepared);
  pthread_barrier_wait(self->start);
  for (int calls = 0; self->is_valid && (calls < LEAST_CALLS || now_ns() < self->end_ns); calls++) {
    od_tensor *outputs[MAX_TENSORS] = {0};
    must(call(self, outputs));
    comparison result = {0};
    for (int i = 0; i < output_count; i++) {
      if (!dtype_is_object(outputs[i]->dtype)) {
        od_tensor *dense = tensor_copy_to_host(outputs[i]);
        compare_tensors(&self->c, dense, self->expected[i], BOTH_ROUNDED, 0, i, &result);
        od_tensor_release(dense);
      }
      od_tensor_release(outputs[i]);
    }
    if (result.differs) job_fail(CHECK_CONCURRENCY, "%s", result.text);
  }
  return NULL;
}

static void call_alone(caller *self) {
  od_tensor *outputs[MAX_TENSORS] = {0};
  od_status status = self->c.is_discarded ? OD_OK : call(self, outputs);
  self->is_valid = !self->c.is_discarded && !status;
  od_status_free(status);
  for (int i = 0; i < MAX_TENSORS && outputs[i]; i++) {
    if (!dtype_is_object(outputs[i]->dtype)) self->expected[i] = tensor_copy_to_host(outputs[i]);
    od_tensor_release(outputs[i]);
  }
}

static uint64_t digest_shared_memory(void) { return heap_digest() + subject_digest_globals(); }

static void call_together(caller *callers, int64_t duration_ns) {
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, THREAD_COUNT);
  for (caller *each = callers; each < callers + THREAD_COUNT; each++) {
    each->start = &start;
    each->end_ns = now_ns() + duration_ns;
    if (pthread_create(&each->thread, NULL, call_repeatedly, each) != 0) {
      job_fail(CHECK_CONCURRENCY, "the runner cannot start a thread");
    }
  }
  for (caller *each = callers; each < callers + THREAD_COUNT; each++)
    pthread_join(each->thread, NULL);
  pthread_barrier_destroy(&start);
}

void check_concurrency(const case_maker *maker, const test_case *c) {
  static int suspect_cases;
  caller callers[THREAD_COUNT] = {0};
  for (int i = 0; i < THREAD_COUNT; i++) case_make_relative(maker, c, false, i, &callers[i].c);
  job_enter(CHECK_CONCURRENCY, "when several threads called it at once");
  proxy = (proxy_behaviour){.loops = LOOP_REAL};
  const od_tensor *inputs[MAX_TENSORS];
  od_tensor_spec specs[MAX_TENSORS];
  first_inputs(c, inputs);
  specify_inputs(c->steps[0], inputs, KNOWS_SHAPE, specs);
  od_prepared *prepared;
  must(prepare_step(c->rig->context, c->steps[0], LABEL_SUBJECT, NULL, specs, &prepared));
  const uint64_t digest = digest_shared_memory();
  for (caller *each = callers; each < callers + THREAD_COUNT; each++) {
    each->prepared = prepared;
    call_alone(each);
  }
  const bool is_suspect = digest_shared_memory() != digest && suspect_cases++ < MOST_SUSPECT_CASES;
  call_together(callers, is_suspect ? SUSPECT_NS : 0);
  od_prepared_release(prepared);
  for (caller *each = callers; each < callers + THREAD_COUNT; each++) {
    for (int i = 0; i < MAX_TENSORS; i++) od_tensor_release(each->expected[i]);
    case_free(&each->c);
  }
}

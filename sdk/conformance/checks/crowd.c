#include "sdk/conformance/checks/crowd.h"

#include <pthread.h>

#include "sdk/conformance/job.h"

typedef struct crowd {
  void (*work)(void *argument, int member);
  void *argument;
  pthread_barrier_t start;
  atomic_int arrived;
} crowd;

static void *take_part(void *untyped) {
  crowd *self = untyped;
  const int member = self->arrived++;
  pthread_barrier_wait(&self->start);
  self->work(self->argument, member);
  return NULL;
}

void run_crowd(void (*work)(void *argument, int member), void *argument) {
  crowd self = {.work = work, .argument = argument};
  pthread_t threads[CROWD_SIZE];
  pthread_barrier_init(&self.start, NULL, CROWD_SIZE);
  for (int i = 0; i < CROWD_SIZE; i++) {
    if (pthread_create(&threads[i], NULL, take_part, &self) != 0) {
      job_fail(current_job->check, "the runner cannot start a thread");
    }
  }
  for (int i = 0; i < CROWD_SIZE; i++) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&self.start);
}

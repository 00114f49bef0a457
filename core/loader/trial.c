#include "core/loader/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/containers.h"
#include "core/base/machine.h"
#include "core/loader/paths.h"

// The trial program enforces the time limit itself. The host waits this much longer, in case that
// program hangs too.
enum { EXTRA_WAIT_MS = 10000, POLL_MS = 1000 };

static uint64_t conditions_of(const trial *self) {
  const char *texts[] = {OD_RELEASE, self->path, self->disabled_cpu_features,
                         getenv("LD_LIBRARY_PATH"), getenv("LD_PRELOAD")};
  uint64_t hash = (uint64_t)self->timeout_ms;
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    hash = hash_word(hash, hash_name(texts[i] ? texts[i] : ""));
  return identity_hash(identity_hash(hash, self->identity), self->provider_identity);
}

// Returns zero or an error number. The child inherits none of the host's signal settings.
static int spawn(char *const *arguments, int verdict_pipe, pid_t *out_child) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  int error = posix_spawn_file_actions_adddup2(&actions, verdict_pipe, TRIAL_VERDICT_DESCRIPTOR);
  for (int standard = 0; !error && standard <= STDERR_FILENO; standard++) {
    error = posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
  if (!error)
    error = posix_spawn(out_child, arguments[0], &actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// The verdict comes through a pipe, because the host's own SIGCHLD handler may take the exit
// status. Its size is fixed, because the pipe does not close while a process that the host has
// forked holds it.
static bool await_verdict(int verdict_pipe, pid_t child, int64_t timeout_ms, verdict *out_verdict) {
  const int64_t start_ns = monotonic_ns();
  struct pollfd watched = {.fd = verdict_pipe, .events = POLLIN};
  for (size_t done = 0; done < sizeof *out_verdict;) {
    if (poll(&watched, 1, POLL_MS) > 0) {
      const ssize_t count = read(verdict_pipe, (char *)out_verdict + done, sizeof(verdict) - done);
      if (count <= 0) return false;
      done += (size_t)count;
    } else if ((monotonic_ns() - start_ns) / 1000000 - EXTRA_WAIT_MS >= timeout_ms) {
      // If it is no longer our child, its number may be another process's by now.
      siginfo_t ignored;
      if (waitid(P_PID, (id_t)child, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0) {
        kill(child, SIGKILL);
      }
      return false;
    }
  }
  out_verdict->cause[sizeof out_verdict->cause - 1] = '\0';
  memset(out_verdict->files.paths + TRIAL_FILE_LIST_BYTES - 2, 0, 2);
  return true;
}

// `error` is an error number, or zero if the program ran.
static od_status cannot_try(const char *program, int error) {
  return od_errorf(code_for_errno(error, OD_FAILED_PRECONDITION), "it cannot be tried by %s: %s",
                   program, error ? strerror(error) : "it gave no answer");
}

static od_status run_program(const trial *self, verdict *out_verdict) {
  char installed[PATH_MAX];
  const char *program = secure_getenv("OPDOCK_TRIAL_PROGRAM");
  if (!program || *program != '/') {
    if (!path_beside_library("../libexec/opdock/opdock-trial", installed)) {
      return cannot_try("opdock-trial", errno);
    }
    program = installed;
  }
  char timeout[24];
  (void)snprintf(timeout, sizeof timeout, "%" PRId64, self->timeout_ms);
  const char *arguments[] = {program,
                             timeout,
                             self->disabled_cpu_features,
                             self->provider ? self->provider : self->path,
                             self->provider ? self->path : NULL,
                             NULL};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return cannot_try(program, errno);
  pid_t child;
  const int error = spawn((char *const *)arguments, ends[1], &child);
  close(ends[1]);
  const bool has_answered = !error && await_verdict(ends[0], child, self->timeout_ms, out_verdict);
  close(ends[0]);
  while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
  return has_answered ? OD_OK : cannot_try(program, error);
}

static od_status judge(const trial *self, verdict *outcome, bool *out_is_temporary) {
  OD_TRY(run_program(self, outcome));
  if (!identities_match(identity_at(self->path), self->identity)) {
    return od_errorf(OD_ABORTED, "it changed while it was being tried");
  }
  *out_is_temporary =
      outcome->code == OD_DEADLINE_EXCEEDED || outcome->code == OD_RESOURCE_EXHAUSTED;
  // RESOURCE_EXHAUSTED would fail the host's lookup, which can instead go on to the next plugin.
  if (outcome->code == OD_RESOURCE_EXHAUSTED) outcome->code = OD_FAILED_PRECONDITION;
  return outcome->code ? od_errorf(outcome->code, "%s", outcome->cause) : OD_OK;
}

od_status trial_run(const trial *self, bool *out_is_temporary) {
  const uint64_t conditions = conditions_of(self);
  if (trial_cache_has_pass(self->path, conditions)) return OD_OK;
  verdict *outcome = calloc(1, sizeof *outcome);
  if (!outcome) return od_out_of_memory();
  const int64_t started_ns = file_clock_ns();
  const bool is_settled = identity_is_settled(self->identity);
  // Whatever stops the program from giving a verdict is no fault of the plugin's.
  *out_is_temporary = true;
  od_status status = judge(self, outcome, out_is_temporary);
  if (!status && is_settled && *outcome->files.paths) {
    trial_cache_add_pass(self->path, conditions, &outcome->files, started_ns);
  }
  free(outcome);
  return status;
}

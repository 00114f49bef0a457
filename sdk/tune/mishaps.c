#include "sdk/tune/mishaps.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/cli/text.h"

enum { MOST_MISHAPS = 256, DEFAULT_LIMIT_SECONDS = 30 };

// The suspect follows those that are certain.
static struct ledger {
  int64_t count;
  bool has_suspect;
  mishap all[MOST_MISHAPS + 1];
} * shared;

static unsigned limit_seconds;

const mishap *mishaps_so_far(int64_t *out_count) {
  *out_count = shared->count;
  return shared->all;
}

mishap mishap_for(const subject *asked, kernel_id kernel) {
  mishap made = {.priority = kernel.priority};
  snprintf(made.op, sizeof made.op, "%s", asked->call.op);
  snprintf(made.plugin, sizeof made.plugin, "%s", kernel.plugin);
  snprintf(made.cpu_features, sizeof made.cpu_features, "%s", kernel.cpu_features);
  snprintf(made.call, sizeof made.call, "%s", asked->recorded->text);
  return made;
}

void mishaps_suspect(const mishap *suspect) {
  if (suspect) shared->all[shared->count] = *suspect;
  shared->has_suspect = suspect;
  alarm(suspect ? limit_seconds : 0);
}

static int attempt(od_status (*work)(const cli_options *), const cli_options *options) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  od_status status = work(options);
  if (!status || !shared->has_suspect || shared->count == MOST_MISHAPS) return exit_code_of(status);
  snprintf(shared->all[shared->count].reason, sizeof shared->all->reason, "while it was timed: %s",
           status->message);
  od_status_free(status);
  return EXIT_FAILURE;
}

int mishaps_supervise(od_status (*work)(const cli_options *options), const cli_options *options) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return exit_code_of(od_out_of_memory());
  limit_seconds = options->time_limit_ns ? (unsigned)(options->time_limit_ns / 1000000000) + 1
                                         : DEFAULT_LIMIT_SECONDS;
  for (;; shared->count++) {
    shared->has_suspect = false;
    const pid_t child = fork();
    if (!child) return attempt(work, options);
    if (child < 0) return exit_code_of(file_error(errno, "start", "a child process"));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    const int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (!shared->has_suspect || shared->count == MOST_MISHAPS) {
      return signal_number ? exit_code_of(od_errorf(OD_ABORTED, "it ended with the signal '%s'",
                                                    strsignal(signal_number)))
                           : WEXITSTATUS(status);
    }
    mishap *found = &shared->all[shared->count];
    if (*found->reason) continue;
    snprintf(found->reason, sizeof found->reason, "while it was timed, it %s%s",
             signal_number == SIGALRM ? "did not return"
             : signal_number          ? "crashed: "
                                      : "ended the process",
             signal_number && signal_number != SIGALRM ? strsignal(signal_number) : "");
  }
}

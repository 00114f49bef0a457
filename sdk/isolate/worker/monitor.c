#include "sdk/isolate/worker/monitor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *signal_name(int number, char text[32]) {
  static const char *const names[] = {
      [SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS",   [SIGILL] = "SIGILL",
      [SIGFPE] = "SIGFPE",   [SIGABRT] = "SIGABRT", [SIGTRAP] = "SIGTRAP",
      [SIGSYS] = "SIGSYS",   [SIGKILL] = "SIGKILL", [SIGTERM] = "SIGTERM"};
  if ((size_t)number < sizeof names / sizeof *names && names[number]) return names[number];
  (void)snprintf(text, 32, "signal %d", number);
  return text;
}

static void describe_end(control_page *page, int status) {
  char text[32];
  const int most = CAUSE_BYTES / 2, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (WIFSTOPPED(status)) {
    (void)snprintf(page->cause, CAUSE_BYTES, "was stopped");
  } else if (!number) {
    (void)snprintf(page->cause, CAUSE_BYTES, "exited with status %d%.*s", WEXITSTATUS(status), most,
                   page->detail);
  } else if (number == SIGKILL || number == SIGTERM) {
    (void)snprintf(page->cause, CAUSE_BYTES, "was killed by %s%s", signal_name(number, text),
                   number == SIGKILL ? ", perhaps for lack of memory" : "");
  } else {
    (void)snprintf(page->cause, CAUSE_BYTES, "%s %s%.*s",
                   number == SIGABRT ? "aborted with" : "crashed with", signal_name(number, text),
                   most, page->detail);
  }
}

// Gives whether the worker has been reaped.
static bool watch(control_page *page, pid_t worker, int signals) {
  struct pollfd watched[] = {{SOCKET_DESCRIPTOR, POLLRDHUP, 0}, {signals, POLLIN, 0}};
  for (int status; !watched[0].revents;) {
    if (waitpid(worker, &status, WNOHANG | WUNTRACED) == worker) {
      describe_end(page, status);
      return !WIFSTOPPED(status);
    }
    struct signalfd_siginfo ignored;
    if (poll(watched, 2, -1) > 0 && watched[1].revents &&
        read(signals, &ignored, sizeof ignored) < 0)
      break;
  }
  return false;
}

void monitor_fork(control_page *page) {
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child_signal, NULL);
  const int signals = signalfd(-1, &child_signal, SFD_CLOEXEC);
  const pid_t monitor = getpid(), worker = signals < 0 ? -1 : fork();
  if (!worker) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != monitor) _exit(EXIT_FAILURE);
    close(signals);
    sigprocmask(SIG_UNBLOCK, &child_signal, NULL);
    return;
  }
  prctl(PR_SET_NAME, "opdock-monitor");
  if (worker < 0) {
    (void)snprintf(page->cause, CAUSE_BYTES, "could not be forked (%s)", strerror(errno));
  } else if (!watch(page, worker, signals)) {
    kill(worker, SIGKILL);
    waitpid(worker, NULL, 0);
  }
  page->has_ended = true;
  for (int i = 0; i < MOST_LANES; i++) bell_break(&page->doors[i].reply);
  // This ends the monitor too, and whatever the plugin has started.
  if (getpgrp() == monitor) kill(0, SIGKILL);
  _exit(EXIT_SUCCESS);
}

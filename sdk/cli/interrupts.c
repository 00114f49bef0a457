#include "sdk/cli/interrupts.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

// The handler reads the list only on the main thread, which changes it only with signals blocked.
static unfinished_file *watched;
static sigset_t handled, earlier_mask;
static int depth;

static void on_signal(int number) {
  if (syscall(SYS_gettid) != getpid()) {
    syscall(SYS_tgkill, getpid(), getpid(), number);
    return;
  }
  for (const unfinished_file *file = watched; file; file = file->next) unlink(file->path);
  signal(number, SIG_DFL);
  raise(number);
}

// Whether the signal comes from outside the process, and ends it by default.
static bool is_interrupt(int number) {
  static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT,   SIGTERM, SIGALRM, SIGUSR1,
                                SIGUSR2, SIGXCPU, SIGVTALRM, SIGPROF, SIGPOLL, SIGPWR};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    if (numbers[i] == number) return true;
  }
  return number >= SIGRTMIN;
}

static void install_handlers(void) {
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  sigfillset(&action.sa_mask);
  sigemptyset(&handled);
  for (int number = 1; number <= SIGRTMAX; number++) {
    struct sigaction old;
    if (is_interrupt(number) && sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL &&
        sigaction(number, &action, NULL) == 0) {
      sigaddset(&handled, number);
    }
  }
}

void interrupts_defer(void) {
  static bool is_installed;
  if (!is_installed) install_handlers();
  is_installed = true;
  if (depth++ == 0) sigprocmask(SIG_BLOCK, &handled, &earlier_mask);
}

void interrupts_resume(void) {
  if (--depth == 0) sigprocmask(SIG_SETMASK, &earlier_mask, NULL);
}

void interrupts_watch_file(unfinished_file *file, const char *path) {
  *file = (unfinished_file){path, watched};
  watched = file;
}

void interrupts_forget_file(unfinished_file *file) {
  if (!file->path) return;
  interrupts_defer();
  unfinished_file **link = &watched;
  while (*link != file) link = &(*link)->next;
  *link = file->next;
  *file = (unfinished_file){0};
  interrupts_resume();
}

// `opdock check`, `tune` and `bench --op` hand over to programs that need more than the C library.
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/cli/commands.h"
#include "sdk/cli/installation.h"
#include "sdk/cli/text.h"

// A manylinux package has its own copies, under other names.
static bool has_bundled_libraries(void) {
  char folder[PATH_MAX];
  od_status status = installed_path("../lib/opdock/bundled", folder);
  const bool exists = !status;
  od_status_free(status);
  return exists;
}

// Names every library that the runner lacks. The dynamic linker would name only the first, and exit
// with 127.
static od_status require_runner_libraries(void) {
  if (has_bundled_libraries()) return OD_OK;
  static const char *const libraries[] = {"libelf.so.1", "libjansson.so.4"};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
    void *library = dlopen(libraries[i], RTLD_LAZY);
    if (!library) {
      return od_errorf(OD_UNAVAILABLE,
                       "this needs libelf and Jansson (on Debian: apt-get install libelf1 "
                       "libjansson4): %s",
                       dlerror());
    }
    dlclose(library);
  }
  return OD_OK;
}

static const char runner_path[] = "../libexec/opdock/opdock-check";

od_status hand_over_to_tuner(char **words) {
  OD_TRY(require_runner_libraries());
  char tuner[PATH_MAX];
  OD_TRY(installed_path("../libexec/opdock/opdock-tune", tuner));
  execv(tuner, words);
  return file_error(errno, "start", tuner);
}

od_status hand_over_to_runner(char **words) {
  OD_TRY(require_runner_libraries());
  char runner[PATH_MAX];
  OD_TRY(installed_path(runner_path, runner));
  words[0] = program_invocation_name;  // For the commands that it prints.
  // Each job fills a new heap with large tensors, which takes fewer page faults in huge pages.
  setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 0);
  execv(runner, words);
  return file_error(errno, "start", runner);
}

// The runner has the libraries for JSON and SHA-256, which this program does without.
bool has_passing_report(const char *path) {
  char runner[PATH_MAX];
  od_status status = require_runner_libraries();
  if (!status) status = installed_path(runner_path, runner);
  od_status_free(status);
  char *const words[] = {runner, "--has-passing-report", (char *)path, NULL};
  pid_t child;
  int wait_status;
  return !status && posix_spawn(&child, runner, NULL, NULL, words, environ) == 0 &&
         waitpid(child, &wait_status, 0) == child && wait_status == 0;
}

char **copy_words(int count, char **words) {
  size_t bytes = ((size_t)count + 1) * sizeof *words;
  for (int i = 0; i < count; i++) bytes += strlen(words[i]) + 1;
  char **copy = calloc(1, bytes);
  char *text = copy ? (char *)(copy + count + 1) : NULL;
  for (int i = 0; copy && i < count; i++) {
    copy[i] = text;
    text = stpcpy(text, words[i]) + 1;
  }
  return copy;
}

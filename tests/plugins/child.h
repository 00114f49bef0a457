// Runs part of a test in the child of a fork.
#ifndef TESTS_PLUGINS_CHILD_H_
#define TESTS_PLUGINS_CHILD_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <iostream>

#include "tests/support/support.h"

namespace odtest {

// Whether `check` returns true there. A child that hangs is ended by an alarm.
template <typename Check>
testing::AssertionResult HoldsInChild(Check check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    try {
      _exit(check() ? 0 : 1);
    } catch (const std::exception &error) {
      std::cerr << error.what() << "\n";
      _exit(1);
    }
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child)
    return testing::AssertionFailure() << "cannot fork";
  if (WIFSIGNALED(status)) return testing::AssertionFailure() << strsignal(WTERMSIG(status));
  return testing::AssertionResult(status == 0) << "the child's check failed";
}

}  // namespace odtest

#endif  // TESTS_PLUGINS_CHILD_H_

// A child that is forked in the midst of dlopen, or of a change to the exit handlers, inherits a C
// library that is locked or half changed. A fork waits until no thread is between these two calls,
// but only for a second, because a plugin's constructor may itself fork.
#ifndef CORE_BASE_FORK_GUARD_H_
#define CORE_BASE_FORK_GUARD_H_

void fork_guard_begin(void);
void fork_guard_end(void);

#endif  // CORE_BASE_FORK_GUARD_H_

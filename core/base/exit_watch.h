// Detects that the process is exiting.
//
// A host may release a context from an exit handler. If it registered that handler before a GPU
// driver or a C++ plugin was loaded, their own exit handlers have already run, and calling into
// them would crash. So the watch fires just before those handlers run. From then on the core calls
// no plugin to free anything, and leaves it to the operating system.
#ifndef CORE_BASE_EXIT_WATCH_H_
#define CORE_BASE_EXIT_WATCH_H_

#include <stdbool.h>

// Call it after running code that may have registered exit handlers.
void exit_watch_arm(void);

bool exit_watch_has_fired(void);

#endif  // CORE_BASE_EXIT_WATCH_H_

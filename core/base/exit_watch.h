// A host may release things from an exit handler. If it registered that before a GPU driver or a
// C++ plugin was loaded, their own handlers have run by then, and calling them would crash. So from
// just before those run, whatever only a plugin could free is left to the operating system.
#ifndef CORE_BASE_EXIT_WATCH_H_
#define CORE_BASE_EXIT_WATCH_H_

#include <stdbool.h>

// Call it after running code that may have registered exit handlers.
void exit_watch_arm(void);

bool exit_watch_has_fired(void);

#endif  // CORE_BASE_EXIT_WATCH_H_

// Running one function on several threads that start together.
#ifndef SDK_CONFORMANCE_CHECKS_CROWD_H_
#define SDK_CONFORMANCE_CHECKS_CROWD_H_

enum { CROWD_SIZE = 4 };

// Returns when each member, numbered from zero, has returned.
void run_crowd(void (*work)(void *argument, int member), void *argument);

#endif  // SDK_CONFORMANCE_CHECKS_CROWD_H_

#ifndef SDK_CLI_DOT_H_
#define SDK_CLI_DOT_H_

#include "sdk/cli/workload.h"

// Prints a planned workload to stdout for Graphviz: each step on its device, and each copy.
void print_placement_dot(const workload *work);

#endif  // SDK_CLI_DOT_H_

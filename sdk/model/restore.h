// Gives a model's variables their values from its checkpoint.
#ifndef SDK_MODEL_RESTORE_H_
#define SDK_MODEL_RESTORE_H_

#include "opdock/graph.h"

// The saver's restore operation is analysed, and not run, to learn which variable gets which
// tensor. opdock therefore needs no op that opens a file, and anything else that the operation
// restores cannot stop the model from loading.
OD_MUST_USE od_status restore_variables(od_graph *graph, od_operation *restore, const char *folder);

#endif  // SDK_MODEL_RESTORE_H_

// Finds functions in a library that the process has loaded, so that nothing here links to it.
#ifndef SDK_FRAMEWORKS_COMMON_SYMBOLS_H_
#define SDK_FRAMEWORKS_COMMON_SYMBOLS_H_

#include "opdock/status.h"

// For lists of the form X(result, name, parameters): a member of a struct of functions, and the
// entry that fills it in the struct called `api`.
#define SYMBOL_MEMBER(result, name, parameters) result(*name) parameters;
#define SYMBOL_ENTRY(result, name, parameters) {#name, &api.name},

typedef struct symbol {
  const char *name;
  void *function_pointer;  // Where the address goes.
} symbol;

// A null name ends `symbols`. An error names the first that is missing.
OD_MUST_USE od_status symbols_find(const char *library, const symbol *symbols);

#endif  // SDK_FRAMEWORKS_COMMON_SYMBOLS_H_

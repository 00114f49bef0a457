// Finds functions in a library that the process has loaded, so that nothing here links to it.
#ifndef SDK_FRAMEWORKS_COMMON_SYMBOLS_H_
#define SDK_FRAMEWORKS_COMMON_SYMBOLS_H_

#include "opdock/status.h"

// These expand a list of X(result, name, parameters). SYMBOL_MEMBER declares a function pointer in
// a struct. SYMBOL_ENTRY makes the `symbol` that fills that pointer in a variable called `api`.
#define SYMBOL_MEMBER(result, name, parameters) result(*name) parameters;
#define SYMBOL_ENTRY(result, name, parameters) {#name, &api.name},

typedef struct symbol {
  const char *name;
  void *function_pointer;  // Where the address goes.
} symbol;

// A null name ends `symbols`. An error names the first that is missing.
OD_MUST_USE od_status symbols_find(const char *library, const symbol *symbols);

#endif  // SDK_FRAMEWORKS_COMMON_SYMBOLS_H_

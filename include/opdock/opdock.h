// The whole API for host programs, which link to libopdock.
//
// A function that fails changes nothing, unless it says otherwise, and returns an error that the
// caller frees. Pointer arguments are borrowed for the call, and are not null unless documented.
#ifndef OPDOCK_OPDOCK_H_
#define OPDOCK_OPDOCK_H_

#include "opdock/context.h"
#include "opdock/eager.h"
#include "opdock/graph.h"
#include "opdock/inspect.h"
#include "opdock/session.h"
#include "opdock/store.h"
#include "opdock/stream.h"
#include "opdock/tensor.h"

#endif  // OPDOCK_OPDOCK_H_

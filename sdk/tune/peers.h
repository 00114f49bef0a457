// Functions of the Python process that started the tuner, as entrants of a contest.
//
// OPDOCK_BENCH_PEERS is JSON: {"socket": DESCRIPTOR, "names": [...]}. The tuner writes the line
// "PEER CALLS CALL", and reads a line with the nanoseconds that so many calls took.
#ifndef SDK_TUNE_PEERS_H_
#define SDK_TUNE_PEERS_H_

#include "sdk/tune/contest.h"
#include "sdk/tune/lab.h"

int64_t peer_count(void);
const char *peer_name(int64_t index);

OD_MUST_USE od_status peer_enter(arena *memory, int64_t index, const recorded_call *call,
                                 entrant *out_entrant);

#endif  // SDK_TUNE_PEERS_H_

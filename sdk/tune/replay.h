// Makes a recorded step again, as a small graph with random elements.
#ifndef SDK_TUNE_REPLAY_H_
#define SDK_TUNE_REPLAY_H_

#include "sdk/tune/contest.h"
#include "sdk/tune/mishaps.h"

typedef struct replay replay;

// It lives in `memory`. UNIMPLEMENTED means that an input cannot be made up, as a resource cannot.
OD_MUST_USE od_status replay_make(lab *self, arena *memory, const recorded_step *step,
                                  replay **out_replay);

// Plans it under the lab's present rules. The entrant lives in `memory`.
OD_MUST_USE od_status replay_enter(const replay *self, arena *memory, const mishap *suspect,
                                   entrant *out_entrant);

#endif  // SDK_TUNE_REPLAY_H_

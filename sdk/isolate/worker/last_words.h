// Leaves in the control page, as the worker dies, which call was to blame and in which function.
#ifndef SDK_ISOLATE_WORKER_LAST_WORDS_H_
#define SDK_ISOLATE_WORKER_LAST_WORDS_H_

#include "sdk/isolate/protocol.h"

void last_words_install(control_page *page);

// From now on this thread works for that lane.
void last_words_serve(int lane_number);

#endif  // SDK_ISOLATE_WORKER_LAST_WORDS_H_

// Tells a cache of sessions which of them it must not evict.
#ifndef SDK_MODEL_SESSION_STATE_H_
#define SDK_MODEL_SESSION_STATE_H_

#include <string.h>

#include "opdock/inspect.h"
#include "opdock/session.h"

// Reports whether any step has a stateful op that does more than read variables. Such a kernel may
// hold state, or keep one of its inputs.
OD_MUST_USE static inline od_status session_has_state(od_context *context,
                                                      const od_session *session, bool *out_found) {
  *out_found = false;
  for (int64_t i = 0; !*out_found && i < od_session_step_count(session); i++) {
    const char *op = od_session_step(session, i)->op;
    if (strchr(op, '+')) continue;  // A fused step has no stateful op.
    const od_schema *schema;
    OD_TRY(od_context_find_op(context, op, &schema));
    *out_found = schema->flags & OD_OP_STATEFUL && !(schema->flags & OD_OP_READS_STORE_ONLY);
  }
  return OD_OK;
}

#endif  // SDK_MODEL_SESSION_STATE_H_

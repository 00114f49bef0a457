/* Each function that a release after 1.0 adds is named in that release's node. */
OPDOCK_1.0 {
  global: od_*;
  local: *;
};
OPDOCK_1.1 {
  global: od_context_explain_inputs; od_context_load_locked_plugins; od_context_lock_mismatch; od_lend_threads; od_limit_threads; od_tensor_validate;
} OPDOCK_1.0;

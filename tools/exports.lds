/* Each function that a release after 1.0 adds is named in that release's node. */
OPDOCK_1.0 {
  global: od_*;
  local: *;
};
OPDOCK_1.1 {
  global: od_lend_threads; od_limit_threads; od_tensor_validate;
} OPDOCK_1.0;

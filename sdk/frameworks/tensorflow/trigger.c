// The library that tf.load_op_library is given: a fresh copy for each batch of ops.
#include "sdk/frameworks/common/bridges.h"

__attribute__((constructor)) static void register_ops(void) {
  od_bridge_tensorflow_register_queued();
}

// The library that is passed to tf.load_op_library. A fresh copy is loaded for each batch of ops,
// and its constructor registers them.
#include "sdk/frameworks/common/bridges.h"

__attribute__((constructor)) static void register_ops(void) {
  od_bridge_tensorflow_register_queued();
}

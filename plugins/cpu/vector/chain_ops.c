#include "plugins/cpu/vector/chain_ops.h"

od_status LEVEL_SYMBOL(fuse_chain)(void *user_data, od_fusion *fusion) {
  (void)user_data;
  static const chain_op *const tables[] = {
      LEVEL_SYMBOL(elementwise_ops), LEVEL_SYMBOL(transcendental_ops), LEVEL_SYMBOL(reduction_ops),
      LEVEL_SYMBOL(normalization_ops), NULL};
  return chain_fuse(tables, fusion);
}

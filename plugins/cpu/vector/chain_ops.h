// This level's ops for chains. Each source gives a table of those that it defines.
#ifndef PLUGINS_CPU_VECTOR_CHAIN_OPS_H_
#define PLUGINS_CPU_VECTOR_CHAIN_OPS_H_

#include "plugins/cpu/common/chain.h"
#include "plugins/cpu/vector/shared_routines.h"

extern const chain_op LEVEL_SYMBOL(elementwise_ops)[];
extern const chain_op LEVEL_SYMBOL(transcendental_ops)[];
extern const chain_op LEVEL_SYMBOL(reduction_ops)[];
extern const chain_op LEVEL_SYMBOL(normalization_ops)[];

od_status LEVEL_SYMBOL(fuse_chain)(void *user_data, od_fusion *fusion);

// Declares a kernel entry whose float32 nodes may start a chain.
#define CHAINED_KERNEL(op, ...) \
  VECTOR_KERNEL(op, T_WIDENED, .fuse = SIMD_PICK(LEVEL_SYMBOL(fuse_chain), NULL), __VA_ARGS__)

#endif  // PLUGINS_CPU_VECTOR_CHAIN_OPS_H_

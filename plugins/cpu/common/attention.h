// Runs Attention a block of queries at a time, so that their scores stay in the cache.
#ifndef PLUGINS_CPU_COMMON_ATTENTION_H_
#define PLUGINS_CPU_COMMON_ATTENTION_H_

#include "opdock/fusion.h"
#include "plugins/cpu/common/gemm.h"
#include "plugins/cpu/common/normalize.h"

// Multiplies the scores by `scale`, caps them unless `softcap` is zero, and adds `bias` unless it
// is null.
typedef void (*adjust_scores_fn)(void *scores, int64_t count, double scale, double softcap,
                                 const void *bias);

struct attention_job;

// Flash attention: it takes the keys a block at a time too, so no whole row of scores ever exists.
typedef struct flash_routines {
  int64_t (*scratch_bytes)(const struct attention_job *job);
  items_fn items;
} flash_routines;

// A kernel entry's `user_data`: one level's routines for one wide type. Null gives plain loops.
typedef struct attention_routines {
  const gemm_routines *gemm;
  adjust_scores_fn adjust;
  softmax_row_fn softmax;
  const half_routines *halves;
  const flash_routines *flash;
} attention_routines;

// The fields of a kernel entry. The arguments initialise its routines.
#define ATTENTION(...)                                                       \
  .compute = attention_compute, .create = attention_create, .destroy = free, \
  .fuse = attention_fuse, .user_data = &(attention_routines) {               \
    __VA_ARGS__                                                              \
  }

enum { INPUT_QUERY, INPUT_KEY, INPUT_VALUE, INPUT_MASK, INPUT_BIAS, ATTENTION_INPUTS };

// Which axis of a tensor is the batch, the heads and the tokens. The last axis is always last.
typedef struct head_axes {
  int64_t batch, head, token;
} head_axes;

typedef struct attention_kernel {
  attention_routines routines;
  wide_type type;
  bool is_causal;
  double scale, softcap, mask_value;
  head_axes input_axes[INPUT_VALUE + 1], output_axes;
} attention_kernel;

od_status attention_create(void *user_data, od_node *node, void **out_kernel);
od_status attention_compute(void *kernel, od_compute *call);

// Takes in the Transposes around the op, whose tensors the kernel then reads and writes in place.
od_status attention_fuse(void *user_data, od_fusion *fusion);

#endif  // PLUGINS_CPU_COMMON_ATTENTION_H_

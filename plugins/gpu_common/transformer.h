// Rules for rotary embedding and attention.
#ifndef PLUGINS_GPU_COMMON_TRANSFORMER_H_
#define PLUGINS_GPU_COMMON_TRANSFORMER_H_

#include "opdock/sdk/attention.h"
#include "plugins/gpu_common/plans.h"

enum { INPUT_COS = 1, INPUT_SIN, INPUT_POSITIONS };

typedef struct gpu_rotary {
  bool is_interleaved;
  int64_t heads;   // Of an x of rank 3.
  uint32_t fault;  // What the kernel raises for a position outside the caches; or zero.
} gpu_rotary;

od_status gpu_rotary_read(od_node *node, gpu_rotary *out);
gpu_rotary_plan gpu_plan_rotary(const gpu_rotary *op, const od_compute *call);

enum { INPUT_QUERY, INPUT_KEY, INPUT_VALUE, INPUT_MASK, INPUT_BIAS };

typedef struct gpu_attention {
  bool is_causal;
  float scale, softcap, mask_value;
  od_head_axes inputs[INPUT_VALUE + 1];
  od_head_axes output;
} gpu_attention;

gpu_attention gpu_attention_read(od_node *node);

// The call of a fused kernel has no `log_sum_exp`.
gpu_attention_plan gpu_plan_attention(const gpu_attention *op, const od_compute *call);

// How a backend makes a kernel for a group. The kernel is one block of memory.
typedef struct gpu_attention_entry {
  od_create_fn create;
  od_compute_fn compute;
  size_t offset;  // Of the gpu_attention in the kernel.
  uint64_t flags;
} gpu_attention_entry;

// A whole `fuse`, which takes in the Transposes that split the heads off and join them again.
od_status gpu_fuse_attention(void *user_data, od_fusion *fusion, const gpu_attention_entry *entry);

#endif  // PLUGINS_GPU_COMMON_TRANSFORMER_H_

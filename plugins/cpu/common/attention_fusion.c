// Fuses Attention with the Transposes that split its heads off and join them again.
#include "opdock/sdk/attention.h"
#include "plugins/cpu/common/attention.h"

static head_axes axes_of(od_head_axes found) {
  return (head_axes){found.batch, found.head, found.token};
}

od_status attention_fuse(void *user_data, od_fusion *fusion) {
  od_attention_match match;
  if (!od_attention_find(fusion, &match)) return OD_OK;
  attention_kernel *kernel;
  OD_TRY(attention_create(user_data, fusion->anchor, (void **)&kernel));
  for (int i = 0; i < OD_ATTENTION_OPERANDS; i++)
    kernel->input_axes[i] = axes_of(match.input_axes[i]);
  kernel->output_axes = axes_of(match.output_axes);
  return od_attention_claim(fusion, &match, attention_compute, kernel, free, OD_KERNEL_CONCURRENT);
}

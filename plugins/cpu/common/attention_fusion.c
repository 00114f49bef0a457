// Fuses Attention with the Transposes that split its heads off and join them again.
#include "opdock/sdk/permutation.h"
#include "plugins/cpu/common/attention.h"

enum { RANK = 4 };

// Whether the node, which may be null, is a Transpose that keeps the last axis, and the tensor
// between it and the anchor is needed by nothing else.
static bool read_transpose(od_fusion *fusion, od_node *node, od_tensor_id between,
                           od_dims *out_perm) {
  if (!node || strcmp(node->op, "Transpose") != 0 || od_fusion_reader_count(fusion, between) != 1)
    return false;
  const od_tensor *perm = od_node_input_value(node, 1);
  if (!perm || perm->count != RANK) return false;
  od_status flaw = od_permutation_read(perm, RANK, out_perm);
  od_status_free(flaw);
  return !flaw && out_perm->dims[RANK - 1] == RANK - 1;
}

od_status attention_fuse(void *user_data, od_fusion *fusion) {
  od_node *anchor = fusion->anchor, *nodes[INPUT_VALUE + 3] = {anchor};
  if (od_fusion_reader_count(fusion, od_fusion_output(fusion, anchor, 1))) return OD_OK;
  attention_kernel *kernel;
  OD_TRY(attention_create(user_data, anchor, (void **)&kernel));
  od_tensor_id inputs[ATTENTION_INPUTS], output = od_fusion_output(fusion, anchor, 0);
  int64_t count = 1;
  od_dims perm;
  for (int i = 0; i < ATTENTION_INPUTS; i++) {
    inputs[i] = od_fusion_input(fusion, anchor, i);
    od_node *source = od_fusion_producer(fusion, inputs[i]);
    if (i > INPUT_VALUE || !read_transpose(fusion, source, inputs[i], &perm)) continue;
    nodes[count++] = source;
    inputs[i] = od_fusion_input(fusion, source, 0);
    kernel->input_axes[i] = (head_axes){perm.dims[0], perm.dims[1], perm.dims[2]};
  }
  od_node *reader = od_fusion_reader(fusion, output, 0);
  if (read_transpose(fusion, reader, output, &perm)) {
    int64_t places[RANK] = {0};
    for (int axis = 0; axis < RANK; axis++) places[perm.dims[axis]] = axis;
    nodes[count++] = reader;
    output = od_fusion_output(fusion, reader, 0);
    kernel->output_axes = (head_axes){places[0], places[1], places[2]};
  }
  if (count == 1) {
    free(kernel);
    return OD_OK;
  }
  return od_fusion_claim(fusion, &(od_group){.struct_size = sizeof(od_group),
                                             .nodes = nodes,
                                             .node_count = count,
                                             .inputs = inputs,
                                             .input_count = ATTENTION_INPUTS,
                                             .outputs = &output,
                                             .output_count = 1,
                                             .compute = attention_compute,
                                             .kernel = kernel,
                                             .destroy = free,
                                             .flags = OD_KERNEL_CONCURRENT});
}

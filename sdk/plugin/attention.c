#include "opdock/sdk/attention.h"

#include "opdock/sdk/permutation.h"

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

bool od_attention_find(od_fusion *fusion, od_attention_match *out) {
  od_node *anchor = fusion->anchor;
  if (od_fusion_reader_count(fusion, od_fusion_output(fusion, anchor, 1))) return false;
  const od_head_axes usual = {0, 1, 2};
  *out = (od_attention_match){.input_axes = {usual, usual, usual},
                              .output_axes = usual,
                              .nodes = {anchor},
                              .node_count = 1,
                              .output = od_fusion_output(fusion, anchor, 0)};
  od_dims perm;
  for (int i = 0; i < OD_ATTENTION_INPUTS; i++) {
    out->inputs[i] = od_fusion_input(fusion, anchor, i);
    od_node *source = od_fusion_producer(fusion, out->inputs[i]);
    if (i >= OD_ATTENTION_OPERANDS || !read_transpose(fusion, source, out->inputs[i], &perm))
      continue;
    out->nodes[out->node_count++] = source;
    out->inputs[i] = od_fusion_input(fusion, source, 0);
    out->input_axes[i] = (od_head_axes){perm.dims[0], perm.dims[1], perm.dims[2]};
  }
  od_node *reader = od_fusion_reader(fusion, out->output, 0);
  if (read_transpose(fusion, reader, out->output, &perm)) {
    int64_t places[RANK] = {0};
    for (int axis = 0; axis < RANK; axis++) places[perm.dims[axis]] = axis;
    out->nodes[out->node_count++] = reader;
    out->output = od_fusion_output(fusion, reader, 0);
    out->output_axes = (od_head_axes){places[0], places[1], places[2]};
  }
  return out->node_count > 1;
}

od_status od_attention_claim(od_fusion *fusion, const od_attention_match *match,
                             od_compute_fn compute, void *kernel, od_destroy_fn destroy,
                             uint64_t flags) {
  const od_group group = {sizeof group,
                          match->nodes,
                          match->node_count,
                          match->inputs,
                          .input_count = OD_ATTENTION_INPUTS,
                          &match->output,
                          1,
                          compute,
                          kernel,
                          destroy,
                          flags};
  return od_fusion_claim(fusion, &group);
}

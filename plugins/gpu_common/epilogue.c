#include "plugins/gpu_common/epilogue.h"

#include "plugins/gpu_common/einsum.h"

od_status gpu_zero_product(const gpu_epilogue *epilogue, od_compute *call) {
  if (epilogue->found.channels) return od_errorf(OD_UNIMPLEMENTED, "an input is empty");
  return call->host->tensor_zero(call->outputs[0]);
}

// Constants are used only if they let the group take more, since libraries know only a bias.
static od_status find_epilogue(od_fusion *fusion, od_epilogue_match *out) {
  od_node *anchor = fusion->anchor;
  const bool is_einsum = strcmp(anchor->op, "Einsum") == 0;
  const int64_t channels = is_einsum ? gpu_einsum_channels(anchor) : od_product_channels(anchor);
  const uint32_t abilities =
      OD_EPILOGUE_16_BITS | OD_EPILOGUE_RESIDUAL |
      (is_einsum || strstr(anchor->op, "MatMul") ? OD_EPILOGUE_RESHAPING : 0);
  OD_TRY(od_epilogue_find(fusion, anchor, channels, abilities, out));
  od_epilogue_match scaled;
  od_status status = od_epilogue_find(
      fusion, anchor, channels, abilities | OD_EPILOGUE_SCALING | OD_EPILOGUE_OFFSETS, &scaled);
  if (od_status_code(status) == OD_UNIMPLEMENTED) {
    od_status_free(status);
    return OD_OK;
  }
  OD_TRY(status);
  if (scaled.node_count > out->node_count) {
    *out = scaled;
  } else {
    od_epilogue_free(&scaled.epilogue);
  }
  return OD_OK;
}

static od_status upload_terms(const od_node *node, const od_epilogue *found, od_tensor **out) {
  const float *const rows[] = {found->scale, found->shift, found->offsets[0], found->offsets[1]};
  const int64_t dims[] = {sizeof rows / sizeof *rows, found->channels};
  od_tensor *on_host;
  OD_TRY(node->host->tensor_allocate(NULL, OD_FLOAT32, od_shape_of(2, dims), &on_host));
  for (int64_t row = 0; row < dims[0]; row++)
    memcpy((float *)on_host->data + row * dims[1], rows[row], (size_t)dims[1] * sizeof(float));
  od_status status = node->host->tensor_move_to(on_host, node->stream, out);
  node->host->tensor_release(on_host);
  return status;
}

static void destroy_fused(void *kernel) {
  const gpu_epilogue *epilogue = kernel;
  if (epilogue->terms) epilogue->host->tensor_release(epilogue->terms);
  free(kernel);
}

static od_status claim(void *user_data, od_fusion *fusion, const gpu_product_entry *entry,
                       const od_epilogue_match *match) {
  const od_epilogue *found = &match->epilogue;
  void *kernel;
  OD_TRY(entry->create(user_data, fusion->anchor, &kernel));
  gpu_epilogue *epilogue = kernel;
  *epilogue = (gpu_epilogue){.found = {.channels = found->channels,
                                       .bias_input = found->bias_input,
                                       .residual_input = found->residual_input,
                                       .lowest = found->lowest,
                                       .highest = found->highest},
                             .host = fusion->host};
  od_status status = found->scale ? upload_terms(fusion->anchor, found, &epilogue->terms) : OD_OK;
  if (!status)
    return od_epilogue_claim(fusion, match, entry->compute, kernel, destroy_fused, entry->flags);
  free(kernel);
  return status;
}

od_status gpu_fuse_product(void *user_data, od_fusion *fusion, const gpu_product_entry *entry) {
  od_epilogue_match match;
  OD_TRY(find_epilogue(fusion, &match));
  od_status status = match.node_count > 1 ? claim(user_data, fusion, entry, &match) : OD_OK;
  od_epilogue_free(&match.epilogue);
  return status;
}

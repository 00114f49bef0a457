// Lowers convolutions to contractions. Once the images are padded with zeros, every window is the
// same pattern of strides from its first pixel, so no matrix of patches is ever built.
#include "plugins/cpu/common/conv_layout.h"
#include "plugins/cpu/common/depthwise.h"
#include "plugins/cpu/common/expansion.h"
#include "plugins/cpu/common/images.h"
#include "plugins/cpu/common/products.h"

typedef struct conv_kernel {
  const product_routines *routines;
  od_window window;
  packed_matrices packed_filter;
  int64_t packed_groups;  // The packing serves only inputs that give this many groups.
  bool sums_once;         // Every call stores each output only once, with its epilogue.
  od_epilogue epilogue;
} conv_kernel;

static od_status new_kernel(void *user_data, od_node *node, void **out_kernel) {
  const od_window_kind kind =
      strcmp(node->op, "Conv2D") == 0 ? OD_WINDOW_CONV : OD_WINDOW_DEPTHWISE;
  conv_kernel kernel = {.routines = user_data};
  OD_TRY(od_window_read_attrs(node, kind, &kernel.window));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

void conv_destroy(void *kernel) {
  od_epilogue_free(&((conv_kernel *)kernel)->epilogue);
  free(kernel);
}

static bool is_depthwise(const od_window *window) {
  return window->groups > 1 && window->groups == window->input_channels;
}

static od_status pack_filter(conv_kernel *self, od_node *node) {
  const od_tensor *filter = od_node_input_value(node, 1);
  if (!filter || filter->count == 0 || !dtype_is_wide(filter->dtype)) return OD_OK;
  od_window window = self->window;
  OD_TRY(od_window_fit_conv(&window, od_node_input_shape(node, 0), od_tensor_shape(filter)));
  if (is_depthwise(&window)) return OD_OK;
  self->packed_groups = max_int(window.groups, 1);  // If it is unknown, the usual case.
  const int64_t channels = window.output_channels;
  contraction product;
  contraction_init(&product, wide_type_of(filter->dtype), NULL, filter->data, NULL);
  product.columns = channels / self->packed_groups;
  product.b_column_stride = 1;
  od_loops_append(&product.batch, self->packed_groups, 0, product.columns, 0);
  od_loops_append(&product.depth, filter->count / channels, 0, channels, 0);
  const weight_source source = {node, 1, .is_still_read = window.groups < 1};
  const gemm_routines *gemm = self->routines->gemm;
  OD_TRY(gemm_pack_constant(gemm, source, &product, &self->packed_filter));
  self->sums_once = self->packed_filter.panels.data && !source.is_still_read &&
                    product.depth.count <= gemm->block_depth;
  return OD_OK;
}

od_status conv_create(void *user_data, od_node *node, void **out_kernel) {
  OD_TRY(new_kernel(user_data, node, out_kernel));
  od_status status = pack_filter(*out_kernel, node);
  if (status) conv_destroy(*out_kernel);
  return status;
}

// A Pad that only the convolution reads becomes its own padding.
static void absorb_pad(od_fusion *fusion, od_epilogue_match *match, od_window *window) {
  od_node *pad = od_fusion_producer(fusion, match->inputs[0]);
  if (!pad || od_fusion_reader_count(fusion, match->inputs[0]) != 1 || !fold_pad(pad, window))
    return;
  match->nodes[match->node_count++] = pad;
  match->inputs[0] = od_fusion_input(fusion, pad, 0);
}

static od_status match_group(od_fusion *fusion, conv_kernel *self, od_epilogue_match *match) {
  od_node *node = fusion->anchor;
  OD_TRY(od_epilogue_find(fusion, node, od_product_channels(node), CPU_EPILOGUE_ABILITIES, match));
  self->epilogue = match->epilogue;
  od_window padded = self->window;
  absorb_pad(fusion, match, &padded);
  if (match->node_count == 1) return od_errorf(OD_UNIMPLEMENTED, "there is nothing to fuse");
  OD_TRY(pack_filter(self, node));
  self->window = padded;
  match->may_overwrite_residual = self->sums_once;
  return OD_OK;
}

od_status conv_fuse(void *user_data, od_fusion *fusion) {
  od_status status = expansion_fuse(user_data, fusion);
  if (od_status_code(status) != OD_UNIMPLEMENTED) return status;
  od_status_free(status);
  void *kernel;
  OD_TRY(new_kernel(user_data, fusion->anchor, &kernel));
  od_epilogue_match match;
  status = match_group(fusion, kernel, &match);
  if (!status)
    return od_epilogue_claim(fusion, &match, conv_compute, kernel, conv_destroy,
                             OD_KERNEL_CONCURRENT);
  conv_destroy(kernel);
  return status;
}

static od_status convolve(od_compute *call, const conv_kernel *self, const od_window *window,
                          staged_images *staged, const void *filter, const finish *epilogue) {
  OD_TRY(pad_images(call, window->axes, staged));
  const od_window_axis *axes = window->axes;
  const conv_layout layout = layout_of(window, &staged->input);
  const image_strides to = strides_of(axes[0].output, axes[1].output, window->output_channels);
  contraction product;
  contraction_init(&product, staged->type, staged->input.data, filter, staged->output);
  od_loops_append(&product.batch, window->groups, layout.group_inputs, layout.group_outputs,
                  layout.group_outputs);
  od_loops_append(&product.rows, window->batch, layout.source.batch, 0, to.batch);
  for (int i = 0; i < 2; i++) {
    od_loops_append(&product.rows, axes[i].output, axes[i].stride * layout.source.axes[i], 0,
                    to.axes[i]);
    od_loops_append(&product.depth, axes[i].size, axes[i].dilation * layout.source.axes[i],
                    layout.filter.axes[i], 0);
  }
  od_loops_append(&product.depth, layout.group_inputs, 1, window->output_channels, 0);
  product.columns = layout.group_outputs;
  product.b_column_stride = 1;
  product.finish = epilogue;
  if (window->groups == self->packed_groups) product.packed_b = &self->packed_filter;
  return contract(call, self->routines->gemm, &product);
}

od_status conv_compute(void *kernel, od_compute *call) {
  const conv_kernel *self = kernel;
  od_window window = self->window;
  OD_TRY(od_window_fit_conv(&window, od_tensor_shape(call->inputs[0]),
                            od_tensor_shape(call->inputs[1])));
  finish terms;
  const finish *epilogue;
  const int64_t pixels = window.batch * window.axes[0].output * window.axes[1].output;
  OD_TRY(
      finish_for_call(&self->epilogue, call, pixels * window.output_channels, &terms, &epilogue));
  staged_images staged;
  const void *filter;
  OD_TRY(stage_images(call, call->inputs[0], window.channels_first, self->routines->transpose,
                      self->routines->halves, &staged));
  OD_TRY(widen_input(call, self->routines->halves, call->inputs[1], &filter));
  if (self->routines->depthwise && is_depthwise(&window)) {
    OD_TRY(convolve_depthwise(call, self->routines, &window, &staged, filter, epilogue));
  } else {
    OD_TRY(convolve(call, self, &window, &staged, filter, epilogue));
  }
  return unstage_images(call, &staged);
}

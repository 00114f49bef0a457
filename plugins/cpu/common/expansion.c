#include "plugins/cpu/common/expansion.h"

#include "plugins/cpu/common/caches.h"
#include "plugins/cpu/common/depthwise.h"

enum {
  BAND_BYTES = 96 << 10,  // Of the wide rows that are made at once, unless three are more.
  BAND_ROW_MULTIPLE = GEMM_TILE_ROWS / 2,  // So that an even width fills whole tiles.
  TALLEST_WINDOW = 16
};

typedef struct expansion_kernel {
  const product_routines *routines;
  packed_matrices weights;
  int64_t input_channels;
  od_window window;  // The depthwise one's.
  od_epilogue epilogues[2];
} expansion_kernel;

static void destroy(void *kernel) {
  expansion_kernel *self = kernel;
  od_epilogue_free(&self->epilogues[0]);
  od_epilogue_free(&self->epilogues[1]);
  free(self);
}

// An item is a part of the rows of one image.
typedef struct expansion_job {
  const expansion_kernel *kernel;
  const float *input;
  const finish *first_epilogue;
  depthwise_plan depthwise;
  int64_t parts, part_rows;
  int64_t band_rows, kept_rows;  // Of the wide tensor, whose latest rows are kept in a ring.
  int64_t ring_bytes;
} expansion_job;

static void expand_part(const expansion_job *job, int64_t image, int64_t begin, int64_t end,
                        float *ring) {
  const expansion_kernel *self = job->kernel;
  const od_window *window = job->depthwise.window;
  const od_window_axis *down = &window->axes[0];
  const int64_t width = window->axes[1].input, channels = window->input_channels;
  const int64_t span = (down->size - 1) * down->dilation + 1;
  const int64_t all_needed =
      min_int(down->input, (end - 1) * down->stride - down->pad_before + span);
  int64_t made = 0;
  for (int64_t y = begin; y < end; y++) {
    const int64_t top = y * down->stride - down->pad_before;
    for (made = max_int(made, top); made < min_int(top + span, all_needed);) {
      const int64_t rows = min_int(job->band_rows - made % job->band_rows, all_needed - made);
      gemm_multiply_dense(
          self->routines->gemm,
          &(dense_product){job->input + (image * down->input + made) * width * self->input_channels,
                           self->weights.panels.data,
                           ring + made % job->kept_rows * width * channels, rows * width,
                           self->input_channels, channels, sizeof(float), true, job->first_epilogue,
                           0, 0});
      made += rows;
    }
    depthwise_row(&job->depthwise, (const char *)ring, job->kept_rows, image * down->output + y,
                  (char *)ring + job->ring_bytes);
  }
}

static void expand_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const expansion_job *job = context;
  const int64_t height = job->depthwise.window->axes[0].output;
  for (int64_t item = begin; item < end; item++) {
    const int64_t first = item % job->parts * job->part_rows;
    expand_part(job, item / job->parts, first, min_int(first + job->part_rows, height), scratch);
  }
}

static od_status compute(void *kernel, od_compute *call) {
  const expansion_kernel *self = kernel;
  const od_tensor *input = call->inputs[0], *filter = call->inputs[1];
  if (input->count == 0 || input->dims[3] != self->input_channels) {
    return od_errorf(OD_UNIMPLEMENTED, "the input is empty, or has groups");
  }
  const int64_t wide_dims[] = {input->dims[0], input->dims[1], input->dims[2], filter->dims[2]};
  od_window window = self->window;
  OD_TRY(od_window_fit_conv(&window, od_shape_of(4, wide_dims), od_tensor_shape(filter)));
  od_tensor *output = call->outputs[0];
  expansion_job job = {.kernel = self, .input = input->data};
  finish terms[2];
  const finish *last_epilogue;
  OD_TRY(finish_for_call(&self->epilogues[0], call, output->count, &terms[0], &job.first_epilogue));
  OD_TRY(finish_for_call(&self->epilogues[1], call, output->count, &terms[1], &last_epilogue));
  OD_TRY(depthwise_prepare(call, self->routines, &window, WIDE_FLOAT32, filter->data, last_epilogue,
                           output->data, &job.depthwise));
  const od_window_axis *down = &window.axes[0];
  const int64_t row_bytes = window.axes[1].input * job.depthwise.pixel_bytes;
  job.band_rows = max_int(1, BAND_BYTES / row_bytes / BAND_ROW_MULTIPLE) * BAND_ROW_MULTIPLE;
  job.kept_rows = min_int(
      down->input, round_up(job.band_rows + (down->size - 1) * down->dilation, job.band_rows));
  job.ring_bytes = round_up(job.kept_rows * row_bytes, CACHE_LINE);
  const int64_t threads = od_compute_thread_count(call);
  job.part_rows = divide_up(down->output, window.batch % threads ? threads : 1);
  job.parts = divide_up(down->output, job.part_rows);
  const double row_cost = job.depthwise.row_cost + (double)row_bytes *
                                                       (double)self->input_channels /
                                                       sizeof(float) / MULTIPLICATIONS_PER_COST;
  return parallel_items(call, window.batch * job.parts, row_cost * (double)job.part_rows,
                        job.ring_bytes + job.depthwise.scratch_bytes, expand_items, &job);
}

static od_status no_pair(void) { return od_errorf(OD_UNIMPLEMENTED, "it is no expansion"); }

// Its filter must stay in the L2 cache beside the rows.
static od_status require_pointwise(const gemm_routines *gemm, od_node *node) {
  const od_tensor *filter = od_node_input_value(node, 1);
  if (strcmp(node->op, "Conv2D") != 0 || !filter || filter->dtype != OD_FLOAT32) return no_pair();
  od_window window;
  OD_TRY(od_window_read_attrs(node, OD_WINDOW_CONV, &window));
  OD_TRY(od_window_fit_conv(&window, od_node_input_shape(node, 0), od_tensor_shape(filter)));
  for (const od_window_axis *axis = window.axes; axis < window.axes + 2; axis++) {
    if (axis->size != 1 || axis->stride != 1 || axis->pad_before || axis->pad_after)
      return no_pair();
  }
  const bool suits = !window.channels_first && window.groups <= 1 &&
                     filter->dims[3] >= gemm->lanes && filter->dims[2] <= gemm->block_depth &&
                     (int64_t)od_tensor_bytes(filter) <= cache_block_bytes();
  return suits ? OD_OK : no_pair();
}

// The only reader of the tensor, if that is its first input and it is such an op; or null.
static od_node *next_node(od_fusion *fusion, od_tensor_id tensor, const char *op) {
  od_node *reader =
      od_fusion_reader_count(fusion, tensor) == 1 ? od_fusion_reader(fusion, tensor, 0) : NULL;
  return reader && strcmp(reader->op, op) == 0 && od_fusion_input(fusion, reader, 0) == tensor
             ? reader
             : NULL;
}

// Finds the depthwise convolution after the first match, to which it adds a Pad that lies between.
static od_status find_depthwise(od_fusion *fusion, od_epilogue_match *first, od_window *out_window,
                                od_node **out_node) {
  od_node *pad = next_node(fusion, first->output, "Pad");
  od_node *node = *out_node = next_node(
      fusion, pad ? od_fusion_output(fusion, pad, 0) : first->output, "DepthwiseConv2dNative");
  const od_tensor *filter = node ? od_node_input_value(node, 1) : NULL;
  if (!filter || filter->dims[3] != 1 || first->input_count > 2) return no_pair();
  OD_TRY(od_window_read_attrs(node, OD_WINDOW_DEPTHWISE, out_window));
  if (out_window->channels_first ||
      filter->dims[0] > TALLEST_WINDOW / out_window->axes[0].dilation ||
      (pad && !fold_pad(pad, out_window))) {
    return no_pair();
  }
  if (pad) first->nodes[first->node_count++] = pad;
  return OD_OK;
}

static od_status pack_weights(expansion_kernel *self, od_node *node) {
  const od_tensor *filter = od_node_input_value(node, 1);
  contraction product;
  contraction_init(&product, WIDE_FLOAT32, NULL, filter->data, NULL);
  self->input_channels = filter->dims[2];
  product.columns = filter->dims[3];
  product.b_column_stride = 1;
  od_loops_append(&product.depth, self->input_channels, 0, product.columns, 0);
  return gemm_pack_constant(self->routines->gemm, (weight_source){node, 1, false}, &product,
                            &self->weights);
}

static od_status match_pair(od_fusion *fusion, expansion_kernel *self, od_epilogue_match *matches) {
  const od_tensor *weights = od_node_input_value(fusion->anchor, 1);
  OD_TRY(od_epilogue_find(fusion, fusion->anchor, weights->dims[3], CPU_CONSTANT_ABILITIES,
                          &matches[0]));
  self->epilogues[0] = matches[0].epilogue;
  od_node *depthwise;
  OD_TRY(find_depthwise(fusion, &matches[0], &self->window, &depthwise));
  OD_TRY(
      od_epilogue_find(fusion, depthwise, weights->dims[3], CPU_CONSTANT_ABILITIES, &matches[1]));
  self->epilogues[1] = matches[1].epilogue;
  return matches[1].input_count > 2 ? no_pair() : pack_weights(self, fusion->anchor);
}

od_status expansion_fuse(const product_routines *routines, od_fusion *fusion) {
  OD_TRY(require_pointwise(routines->gemm, fusion->anchor));
  void *kernel;
  OD_TRY(od_kernel_from_state(&(expansion_kernel){.routines = routines}, sizeof(expansion_kernel),
                              &kernel));
  od_epilogue_match matches[2];
  od_status status = match_pair(fusion, kernel, matches);
  if (status) {
    destroy(kernel);
    return status;
  }
  od_node *nodes[2 * (OD_EPILOGUE_MAX_NODES + 1)];
  int64_t count = 0;
  for (int i = 0; i < 2; i++) {
    for (int64_t k = 0; k < matches[i].node_count; k++) nodes[count++] = matches[i].nodes[k];
  }
  return od_fusion_claim(
      fusion, &(od_group){.struct_size = sizeof(od_group),
                          .nodes = nodes,
                          .node_count = count,
                          .inputs = (od_tensor_id[]){matches[0].inputs[0], matches[1].inputs[1]},
                          .input_count = 2,
                          .outputs = &matches[1].output,
                          .output_count = 1,
                          .compute = compute,
                          .kernel = kernel,
                          .destroy = destroy,
                          .flags = OD_KERNEL_CONCURRENT});
}

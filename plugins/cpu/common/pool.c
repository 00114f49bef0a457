#include "plugins/cpu/common/pool.h"

typedef struct pool_kernel {
  const pool_op *op;
  od_window window;
} pool_kernel;

od_status pool_create(void *user_data, od_node *node, void **out_kernel) {
  pool_kernel kernel = {.op = user_data};
  OD_TRY(od_window_read_attrs(node, kernel.op->kind, &kernel.window));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

typedef struct pool_job {
  pool_pixel_fn pixel;
  od_window window;
  staged_images staged;
  wide_value lowest;
} pool_job;

// The first input position under the window at `position`, and how many there are.
static int64_t clip(const od_window_axis *axis, int64_t position, int64_t *out_count) {
  const int64_t start = position * axis->stride - axis->pad_before;
  const int64_t first = max_int(start, 0);
  *out_count = min_int(start + axis->size, axis->input) - first;
  return first;
}

static void pool_rows(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const pool_job *job = context;
  const od_window_axis *down = &job->window.axes[0];
  const od_window_axis *across = &job->window.axes[1];
  const int64_t channels = job->window.input_channels;
  const int64_t pixel_bytes = channels * wide_size(job->staged.type);
  pool_area area = {
      .row_stride = across->input * channels, .channels = channels, .lowest = job->lowest};
  for (int64_t row = begin; row < end; row++) {
    const int64_t top =
        row / down->output * down->input + clip(down, row % down->output, &area.rows);
    for (int64_t x = 0; x < across->output; x++) {
      const int64_t left = clip(across, x, &area.columns);
      area.first = element_at(job->staged.input.data, top * across->input + left, pixel_bytes);
      job->pixel(&area,
                 mutable_element_at(job->staged.output, row * across->output + x, pixel_bytes));
    }
  }
}

// Pooling runs of channels is pooling across an image that has one row for each pixel.
static void channels_as_columns(od_window *window) {
  const int64_t pixels = window->axes[0].input * window->axes[1].input;
  const int64_t run = window->channel_window;
  window->axes[0] = (od_window_axis){.input = pixels, .output = pixels, .size = 1, .stride = 1};
  window->axes[1] = (od_window_axis){.input = window->input_channels,
                                     .output = window->output_channels,
                                     .size = run,
                                     .stride = run};
  window->input_channels = 1;
}

od_status pool_compute(void *kernel, od_compute *call) {
  const pool_kernel *self = kernel;
  const od_tensor *input = call->inputs[0];
  pool_job job = {.pixel = self->op->pixel[wide_type_of(input->dtype)],
                  .window = self->window,
                  .lowest = wide_constant(input->dtype, CONSTANT_LOWEST_FINITE)};
  od_window *window = &job.window;
  OD_TRY(od_window_fit_pool(window, od_tensor_shape(input)));
  OD_TRY(stage_images(call, input, window->channels_first, self->op->transpose, self->op->halves,
                      &job.staged));
  if (window->channel_window > 1) channels_as_columns(window);
  const double row_cost = (double)(window->axes[1].output * window->input_channels) *
                          (double)(window->axes[0].size * window->axes[1].size);
  OD_TRY(
      parallel_items(call, window->batch * window->axes[0].output, row_cost, 0, pool_rows, &job));
  return unstage_images(call, &job.staged);
}

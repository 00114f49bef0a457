#include "plugins/cpu/common/depthwise.h"

// The stride, if neighbouring windows can share what they load; otherwise zero.
static int64_t shared_stride(const od_window_axis *across) {
  const bool shares =
      across->size == DEPTHWISE_SHARED_TAPS && across->dilation == 1 && across->stride <= 2;
  return shares ? across->stride : 0;
}

od_status depthwise_prepare(od_compute *call, const product_routines *routines,
                            const od_window *window, wide_type type, const void *filter,
                            const finish *epilogue, void *output, depthwise_plan *out) {
  const int64_t pixel_bytes = window->output_channels * wide_size(type);
  void *zeros;
  OD_TRY(scratch_elements(call, 1, pixel_bytes, &zeros));
  memset(zeros, 0, (size_t)pixel_bytes);
  const int64_t height = window->axes[0].size, taps = height * window->axes[1].size;
  *out = (depthwise_plan){
      routines,
      window,
      pixel_bytes,
      zeros,
      filter,
      epilogue,
      output,
      (height + taps * DEPTHWISE_PIXELS) * (int64_t)sizeof(void *),
      (double)(window->axes[1].output * window->output_channels) * (double)taps / 4};
  return OD_OK;
}

// Appends the pixels of `count` columns of a row, which is null outside the image.
static inline const void **list_pixels(const depthwise_plan *plan, const char *row, int64_t column,
                                       int64_t step, int64_t count, const void **inputs) {
  const uint64_t width = row ? (uint64_t)plan->window->axes[1].input : 0;
  const int64_t pixel_bytes = plan->pixel_bytes;
  const void *zeros = plan->zeros;
  for (; count > 0; count--, column += step)
    *inputs++ = (uint64_t)column < width ? row + column * pixel_bytes : zeros;
  return inputs;
}

void depthwise_row(const depthwise_plan *plan, const char *rows, int64_t kept_rows, int64_t row,
                   void *scratch) {
  const od_window_axis down = plan->window->axes[0], across = plan->window->axes[1];
  const char **lines = (const char **)scratch;
  const void **inputs = (const void **)scratch + down.size;
  for (int64_t i = 0, y = row % down.output * down.stride - down.pad_before; i < down.size;
       i++, y += down.dilation) {
    lines[i] =
        y >= 0 && y < down.input ? rows + y % kept_rows * across.input * plan->pixel_bytes : NULL;
  }
  const int64_t stride = shared_stride(&across);
  depthwise_work work = {inputs,
                         stride ? down.size : down.size * across.size,
                         stride,
                         plan->filter,
                         plan->window->output_channels,
                         plan->epilogue,
                         NULL,
                         0};
  for (int64_t x = 0; x < across.output; x += DEPTHWISE_PIXELS) {
    const int64_t left = x * across.stride - across.pad_before;
    const void **next = inputs;
    for (int64_t i = 0; i < down.size; i++) {
      if (stride)
        next = list_pixels(plan, lines[i], left, 1, (DEPTHWISE_PIXELS - 1) * stride + across.size,
                           next);
      for (int64_t j = 0; !stride && j < across.size; j++) {
        next = list_pixels(plan, lines[i], left + j * across.dilation, across.stride,
                           DEPTHWISE_PIXELS, next);
      }
    }
    work.output = mutable_element_at(plan->output, row * across.output + x, plan->pixel_bytes);
    work.pixels = min_int(DEPTHWISE_PIXELS, across.output - x);
    plan->routines->depthwise(&work);
  }
}

typedef struct depthwise_job {
  depthwise_plan plan;
  const void *input;
} depthwise_job;

static void depthwise_rows(const void *context, int64_t begin, int64_t end, void *scratch) {
  const depthwise_job *job = context;
  const od_window_axis *axes = job->plan.window->axes;
  for (int64_t row = begin; row < end; row++) {
    const int64_t first_pixel = row / axes[0].output * axes[0].input * axes[1].input;
    depthwise_row(&job->plan, element_at(job->input, first_pixel, job->plan.pixel_bytes),
                  axes[0].input, row, scratch);
  }
}

// With a multiplier, repeats each input channel once for each of its filters.
static od_status repeat_channels(od_compute *call, const staged_images *staged, int64_t multiplier,
                                 const void **out_input) {
  const images *input = &staged->input;
  *out_input = input->data;
  if (multiplier == 1) return OD_OK;
  const int64_t count = input->batch * input->height * input->width * input->channels;
  const int64_t size = wide_size(staged->type);
  void *repeated;
  OD_TRY(scratch_elements(call, count, multiplier * size, &repeated));
  od_copy_plan plan;
  od_copy_plan_init(&plan, 0, 0);
  od_copy_plan_append(&plan, count, 1, multiplier);
  od_copy_plan_append(&plan, multiplier, 0, 1);
  *out_input = repeated;
  return od_copy_on_host(call, &plan, (uint64_t)size, repeated, input->data);
}

od_status convolve_depthwise(od_compute *call, const product_routines *routines,
                             const od_window *window, const staged_images *staged,
                             const void *filter, const finish *epilogue) {
  depthwise_job job;
  OD_TRY(repeat_channels(call, staged, window->output_channels / window->groups, &job.input));
  OD_TRY(depthwise_prepare(call, routines, window, staged->type, filter, epilogue, staged->output,
                           &job.plan));
  return parallel_items(call, window->batch * window->axes[0].output, job.plan.row_cost,
                        job.plan.scratch_bytes, depthwise_rows, &job);
}

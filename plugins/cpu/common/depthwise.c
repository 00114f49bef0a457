#include "plugins/cpu/common/depthwise.h"

typedef struct depthwise_job {
  depthwise_fn routine;
  const od_window *window;
  int64_t pixel_bytes;
  const char *input;  // With as many channels as the output.
  const void *zeros;  // The pixel that stands for padding.
  const void *filter;
  const finish *epilogue;
  void *output;
} depthwise_job;

// Points at the input pixels under the windows of the output pixels (y, x) onwards.
static void list_inputs(const depthwise_job *job, const char *image, int64_t y, int64_t x,
                        const void **inputs) {
  const od_window_axis down = job->window->axes[0];
  const od_window_axis across = job->window->axes[1];
  const int64_t pixel_bytes = job->pixel_bytes;
  const void *zeros = job->zeros;
  for (int64_t i = 0; i < down.size; i++) {
    const int64_t row = y * down.stride - down.pad_before + i * down.dilation;
    const bool is_inside = row >= 0 && row < down.input;
    const uint64_t width = is_inside ? (uint64_t)across.input : 0;
    const char *pixels = is_inside ? image + row * across.input * pixel_bytes : image;
    for (int64_t j = 0; j < across.size; j++) {
      int64_t column = x * across.stride - across.pad_before + j * across.dilation;
#pragma GCC unroll 4
      for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++, column += across.stride) {
        *inputs++ = (uint64_t)column < width ? pixels + column * pixel_bytes : zeros;
      }
    }
  }
}

static void depthwise_rows(const void *context, int64_t begin, int64_t end, void *scratch) {
  const depthwise_job *job = context;
  const od_window_axis *down = &job->window->axes[0];
  const od_window_axis *across = &job->window->axes[1];
  for (int64_t row = begin; row < end; row++) {
    const char *image =
        job->input + row / down->output * down->input * across->input * job->pixel_bytes;
    const int64_t y = row % down->output;
    for (int64_t x = 0; x < across->output; x += DEPTHWISE_PIXELS) {
      list_inputs(job, image, y, x, scratch);
      job->routine(scratch, down->size * across->size, job->filter, job->window->output_channels,
                   job->epilogue,
                   mutable_element_at(job->output, row * across->output + x, job->pixel_bytes),
                   min_int(DEPTHWISE_PIXELS, across->output - x));
    }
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

od_status convolve_depthwise(od_compute *call, depthwise_fn routine, const od_window *window,
                             const staged_images *staged, const void *filter,
                             const finish *epilogue) {
  const int64_t pixel_bytes = window->output_channels * wide_size(staged->type);
  const void *input;
  void *zeros;
  OD_TRY(repeat_channels(call, staged, window->output_channels / window->groups, &input));
  OD_TRY(scratch_elements(call, 1, pixel_bytes, &zeros));
  memset(zeros, 0, (size_t)pixel_bytes);
  const depthwise_job job = {routine, window, pixel_bytes, input,
                             zeros,   filter, epilogue,    staged->output};
  const int64_t taps = window->axes[0].size * window->axes[1].size;
  const double row_cost =
      (double)(window->axes[1].output * window->output_channels) * (double)taps / 4;
  return parallel_items(call, window->batch * window->axes[0].output, row_cost,
                        taps * DEPTHWISE_PIXELS * (int64_t)sizeof(void *), depthwise_rows, &job);
}

// The transposed convolution. Along each axis, the result's positions that are equal modulo the
// stride form a phase. Each phase meets an evenly spaced subset of the taps, and is an ordinary
// convolution of the gradient with those, so no work goes into the zeros between strides.
#include <math.h>

#include "plugins/cpu/common/conv_layout.h"
#include "plugins/cpu/common/products.h"

typedef struct backprop_kernel {
  const product_routines *routines;
  od_window window;
} backprop_kernel;

od_status conv_backprop_create(void *user_data, od_node *node, void **out_kernel) {
  backprop_kernel kernel = {.routines = user_data};
  OD_TRY(od_window_read_attrs(node, OD_WINDOW_CONV, &kernel.window));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// Along one axis, some positions of a phase that all meet the same taps.
typedef struct phase {
  int64_t first_position, positions;  // In the result, where they are a stride apart.
  int64_t first_tap, tap_step, taps;
  int64_t first_source;  // The position in the gradient for the first tap and position.
  int64_t source_step;   // From tap to tap.
} phase;

// The zeros that the gradient needs around it, so that every tap of every phase lands inside.
static od_window_axis gradient_padding(const od_window_axis *axis) {
  const int64_t reach = (axis->size - 1) * axis->dilation;
  const int64_t needed = (axis->input - 1 + axis->pad_before) / axis->stride + 1;
  return (od_window_axis){.pad_before = max_int(0, reach - axis->pad_before) / axis->stride,
                          .pad_after = max_int(0, needed - axis->output)};
}

static phase find_phase(const od_window_axis *axis, int64_t first_position) {
  phase found = {.first_position = first_position,
                 .positions = divide_up(axis->input - first_position, axis->stride)};
  for (int64_t tap = 0; tap < axis->size; tap++) {
    const int64_t distance = first_position + axis->pad_before - tap * axis->dilation;
    if (distance % axis->stride != 0) continue;
    if (found.taps == 0) {
      found.first_tap = tap;
      found.first_source = distance / axis->stride;
    } else if (found.taps == 1) {
      found.tap_step = tap - found.first_tap;
      found.source_step = -found.tap_step * axis->dilation / axis->stride;
    }
    found.taps++;
  }
  return found;
}

// The longest part of a phase, after its first `done` positions, in which the same taps land inside
// the gradient. It has only those taps.
static phase part_inside(const od_window_axis *axis, const phase *whole, int64_t done) {
  phase part = {.first_position = whole->first_position + done * axis->stride,
                .positions = whole->positions - done,
                .tap_step = whole->tap_step,
                .source_step = whole->source_step};
  for (int64_t tap = 0; tap < whole->taps; tap++) {
    const int64_t source = whole->first_source + done + tap * whole->source_step;
    if (source >= axis->output) continue;
    part.positions = min_int(part.positions, source < 0 ? -source : axis->output - source);
    if (source < 0 || part.taps++ > 0) continue;
    part.first_tap = whole->first_tap + tap * whole->tap_step;
    part.first_source = source;
  }
  return part;
}

typedef struct backprop_job {
  const gemm_routines *gemm;
  od_window window;
  staged_images staged;
  const void *filter;
  // A tap outside the gradient is no term of the sum. Padding with zeros lets one product serve a
  // whole phase, but stands for such taps only if every weight is finite.
  bool is_padded;
} backprop_job;

static phase next_part(const backprop_job *job, int axis, const phase *whole, int64_t done) {
  if (!job->is_padded) return part_inside(&job->window.axes[axis], whole, done);
  phase part = *whole;
  part.first_source += gradient_padding(&job->window.axes[axis]).pad_before;
  return part;
}

static od_status convolve_part(od_compute *call, const backprop_job *job, const phase *parts) {
  const od_window *window = &job->window;
  const staged_images *staged = &job->staged;
  const od_window_axis *axes = window->axes;
  const int64_t size = wide_size(staged->type);
  const conv_layout layout = layout_of(window, &staged->input);
  const image_strides to = strides_of(axes[0].input, axes[1].input, window->input_channels);
  contraction product;
  contraction_init(&product, staged->type, staged->input.data, job->filter, staged->output);
  od_loops_append(&product.batch, window->groups, layout.group_outputs, layout.group_outputs,
                  layout.group_inputs);
  od_loops_append(&product.rows, window->batch, layout.source.batch, 0, to.batch);
  for (int i = 0; i < 2; i++) {
    const phase *part = &parts[i];
    product.a = element_at(product.a, part->first_source * layout.source.axes[i], size);
    product.b = element_at(product.b, part->first_tap * layout.filter.axes[i], size);
    product.c = mutable_element_at(product.c, part->first_position * to.axes[i], size);
    od_loops_append(&product.rows, part->positions, layout.source.axes[i], 0,
                    axes[i].stride * to.axes[i]);
    od_loops_append(&product.depth, part->taps, part->source_step * layout.source.axes[i],
                    part->tap_step * layout.filter.axes[i], 0);
  }
  od_loops_append(&product.depth, layout.group_outputs, 1, 1, 0);
  product.columns = layout.group_inputs;
  product.b_column_stride = window->output_channels;
  return contract(call, job->gemm, &product);
}

static od_status convolve_phase(od_compute *call, const backprop_job *job, int64_t first_row,
                                int64_t first_column) {
  const phase down = find_phase(&job->window.axes[0], first_row);
  const phase across = find_phase(&job->window.axes[1], first_column);
  phase parts[2];
  for (int64_t y = 0; y < down.positions; y += parts[0].positions) {
    parts[0] = next_part(job, 0, &down, y);
    for (int64_t x = 0; x < across.positions; x += parts[1].positions) {
      parts[1] = next_part(job, 1, &across, x);
      OD_TRY(convolve_part(call, job, parts));
    }
  }
  return OD_OK;
}

static bool all_finite(wide_type type, const void *elements, int64_t count) {
  bool finite = true;
  for (int64_t i = 0; type == WIDE_FLOAT32 && i < count; i++)
    finite &= isfinite(((const float *)elements)[i]) != 0;
  for (int64_t i = 0; type == WIDE_FLOAT64 && i < count; i++)
    finite &= isfinite(((const double *)elements)[i]) != 0;
  return finite;
}

od_status conv_backprop_compute(void *kernel, od_compute *call) {
  const backprop_kernel *self = kernel;
  const od_tensor *filter = call->inputs[1];
  backprop_job job = {.gemm = self->routines->gemm, .window = self->window};
  OD_TRY(
      od_window_fit_conv(&job.window, od_tensor_shape(call->outputs[0]), od_tensor_shape(filter)));
  const od_window_axis *axes = job.window.axes;
  const od_window_axis padding[] = {gradient_padding(&axes[0]), gradient_padding(&axes[1])};
  OD_TRY(stage_images(call, call->inputs[2], job.window.channels_first, self->routines->transpose,
                      self->routines->halves, &job.staged));
  OD_TRY(widen_input(call, self->routines->halves, filter, &job.filter));
  job.is_padded = all_finite(job.staged.type, job.filter, filter->count);
  if (job.is_padded) OD_TRY(pad_images(call, padding, &job.staged));
  for (int64_t y = 0; y < min_int(axes[0].stride, axes[0].input); y++) {
    for (int64_t x = 0; x < min_int(axes[1].stride, axes[1].input); x++) {
      OD_TRY(convolve_phase(call, &job, y, x));
    }
  }
  return unstage_images(call, &job.staged);
}

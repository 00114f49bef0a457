// Convolutions and pooling, of one or two spatial axes. They compute on channels-last images, and a
// signal is an image of one row.
#include "sdk/frameworks/onnxruntime/provider/site.h"

// One spatial axis.
typedef struct window_axis {
  int64_t size, stride, dilation, before, after;
  int64_t input;  // Or OD_UNKNOWN_DIM.
} window_axis;

typedef struct window {
  int64_t rank;  // Of the node's tensors.
  window_axis axes[2];
  const char *auto_pad;
  bool pads_to_same;  // As SAME_UPPER does, for sizes that only a run knows.
} window;

static int64_t reach_of(const window_axis *axis) { return (axis->size - 1) * axis->dilation + 1; }

static bool has_auto_pad(const window *self, const char *mode) {
  return strcmp(self->auto_pad, mode) == 0;
}

// Reads an attribute that has `sets` entries for each spatial axis, as if there were two axes. They
// are limited to 31 bits, so that sums and products of them need no checks.
static void read_entries(site *at, const window *self, const char *name, int64_t sets,
                         int64_t lowest, int64_t *entries) {
  const od_dims given = ints_attr(at, name);
  const int64_t count = self->rank - 2;
  if (given.rank >= 0 && given.rank != sets * count) decline_attr(at, name);
  for (int64_t i = 0; !at->builder->error && i < given.rank; i++) {
    if (given.dims[i] < lowest || given.dims[i] > INT32_MAX) {
      decline_attr(at, name);
    } else {
      entries[i / count * 2 + 2 - count + i % count] = given.dims[i];
    }
  }
}

static window read_window(builder *b, site *at, const term *filter) {
  const term *x = at->inputs[0];
  window self = {.rank = rank_of(b, x), .auto_pad = text_attr(at, "auto_pad", "NOTSET")};
  if (self.rank != 3 && self.rank != 4) {
    (void)decline(b, "only one or two spatial axes are implemented");
    self.rank = 4;
  }
  const bool is_signal = self.rank == 3;
  int64_t sizes[] = {1, 1}, strides[] = {1, 1}, dilations[] = {1, 1}, pads[4] = {0};
  for (int i = is_signal; filter && i < 2; i++) {
    const int64_t size = known_size(filter, i - 2);
    sizes[i] = size <= INT32_MAX ? size : OD_UNKNOWN_DIM;
  }
  read_entries(at, &self, "kernel_shape", 1, 1, sizes);
  read_entries(at, &self, "strides", 1, 1, strides);
  read_entries(at, &self, "dilations", 1, 1, dilations);
  read_entries(at, &self, "pads", 2, 0, pads);
  if (sizes[0] < 1 || sizes[1] < 1) (void)decline(b, "the size of its window is unknown");
  for (int i = 0; i < 2; i++) {
    const int64_t input = is_signal && i == 0 ? 1 : known_size(x, i - 2);
    self.axes[i] = (window_axis){sizes[i], strides[i], dilations[i], pads[i], pads[2 + i], input};
    if (!has_auto_pad(&self, "NOTSET") && (pads[i] || pads[2 + i])) decline_attr(at, "pads");
  }
  return self;
}

static bool pads_automatically(site *at, const window *self) {
  if (has_auto_pad(self, "SAME_UPPER") || has_auto_pad(self, "SAME_LOWER")) return true;
  if (!has_auto_pad(self, "NOTSET") && !has_auto_pad(self, "VALID")) decline_attr(at, "auto_pad");
  return false;
}

static void share_padding(const window *self, window_axis *axis, int64_t total) {
  axis->before = has_auto_pad(self, "SAME_UPPER") ? total / 2 : total - total / 2;
  axis->after = total - axis->before;
}

static void resolve_auto_pad(site *at, window *self) {
  for (int i = 0; pads_automatically(at, self) && i < 2; i++) {
    window_axis *axis = &self->axes[i];
    self->pads_to_same |= axis->input < 0 && axis->stride > 1;
    const int64_t last = axis->input > 0 ? (axis->input - 1) % axis->stride + 1 : 1;
    share_padding(self, axis, reach_of(axis) > last ? reach_of(axis) - last : 0);
  }
  if (self->pads_to_same && !has_auto_pad(self, "SAME_UPPER"))
    (void)decline(at->builder, "SAME_LOWER with a stride needs the sizes of the input");
}

static bool has_padding(const window *self) {
  const window_axis *axes = self->axes;
  return axes[0].before || axes[0].after || axes[1].before || axes[1].after;
}

// Emits an op that has TensorFlow's attributes for a window.
static term *emit_window(builder *b, const char *op, const window *self, term_list inputs) {
  const window_axis *h = &self->axes[0], *w = &self->axes[1];
  const int64_t strides[] = {1, h->stride, w->stride, 1}, sizes[] = {1, h->size, w->size, 1};
  const int64_t dilations[] = {1, h->dilation, w->dilation, 1};
  const int64_t pads[] = {0, 0, h->before, h->after, w->before, w->after, 0, 0};
  const bool is_explicit = !self->pads_to_same && has_padding(self), is_pool = inputs.count == 1;
  const od_attr attrs[] = {
      od_attr_list("strides", OD_ATTR_INT, 4, strides),
      od_attr_list(is_pool ? "ksize" : "dilations", OD_ATTR_INT, 4, is_pool ? sizes : dilations),
      od_attr_string("padding", self->pads_to_same ? "SAME" : (is_explicit ? "EXPLICIT" : "VALID")),
      od_attr_list("explicit_paddings", OD_ATTR_INT, 8, pads)};
  return emit(b, op, (attr_list){attrs, 3 + is_explicit}, inputs);
}

// `channels` may be unknown. Kernels pack their weights for the groups that they can foresee.
static term *to_images(builder *b, term *x, const window *self, int64_t channels) {
  const layout order = channels_last(self->rank);
  od_dims shape;
  succeeds(b, od_dims_unknown(self->rank, &shape));
  shape.dims[self->rank - 1] = channels;
  x = ensured(b, into_layout(b, x, &order), od_dims_shape(&shape));
  return self->rank == 3 ? OP(b, "ExpandDims", x, integer(b, 1)) : x;
}

static term *from_images(builder *b, term *y, const window *self, term *bias) {
  const layout order = channels_last(self->rank);
  if (bias) y = OP(b, "BiasAdd", y, bias);
  return from_layout(b, self->rank == 3 ? squeezed(b, y, 1) : y, &order);
}

// From [a, b, height, width] to [height, width, b, a].
static term *to_filter(builder *b, term *weights, const window *self) {
  const window_axis *axes = self->axes;
  if (self->rank == 3) weights = OP(b, "ExpandDims", weights, integer(b, 2));
  const int64_t shape[] = {OD_UNKNOWN_DIM, OD_UNKNOWN_DIM, axes[0].size, axes[1].size};
  return transposed(b, ensured(b, weights, od_shape_of(4, shape)), (int64_t[]){2, 3, 1, 0});
}

// The channels of all the groups together, or OD_UNKNOWN_DIM.
static int64_t read_grouped_channels(builder *b, site *at, int64_t *out_groups) {
  int64_t channels = OD_UNKNOWN_DIM;
  *out_groups = int_attr(at, "group", 1);
  if (*out_groups < 1) decline_attr(at, "group");
  if (!b->error) succeeds(b, od_dim_multiply(*out_groups, known_size(at->inputs[1], 1), &channels));
  return channels;
}

static term *conv(builder *b, site *at) {
  window self = read_window(b, at, at->inputs[1]);
  resolve_auto_pad(at, &self);
  int64_t groups;
  const int64_t channels = read_grouped_channels(b, at, &groups);
  term *x = to_images(b, at->inputs[0], &self, channels);
  term *filter = to_filter(b, at->inputs[1], &self);
  const bool is_depthwise = groups > 1 && channels == groups;
  if (is_depthwise)
    filter = OP(b, "Reshape", filter, VECTOR(b, self.axes[0].size, self.axes[1].size, groups, -1));
  term *y =
      emit_window(b, is_depthwise ? "DepthwiseConv2dNative" : "Conv2D", &self, TERMS(x, filter));
  return from_images(b, y, &self, at->inputs[2]);
}

// Sets the padding, and returns what the output has beyond `stride` elements for each of the
// input's.
static int64_t fit_transposed_axis(site *at, const window *self, window_axis *axis, int64_t extra,
                                   int64_t wanted) {
  const int64_t unpadded = extra + reach_of(axis) - axis->stride;
  if (wanted >= 0 && (axis->input < 0 || axis->input > INT32_MAX)) {
    (void)decline(at->builder, "output_shape needs the sizes of the input");
  } else if (wanted >= 0) {
    const int64_t total = unpadded + axis->input * axis->stride - wanted;
    share_padding(self, axis, total > 0 ? total : 0);
    if (total < 0) extra -= total;
  } else if (pads_automatically(at, self)) {
    if (unpadded < 0) decline_attr(at, "auto_pad");
    share_padding(self, axis, unpadded);
  }
  if (extra >= axis->stride) decline_attr(at, "output_padding");
  return extra + reach_of(axis) - axis->stride - axis->before - axis->after;
}

static term *conv_transpose(builder *b, site *at) {
  window self = read_window(b, at, at->inputs[1]);
  int64_t extra[2] = {0}, wanted[] = {-1, -1}, groups;
  read_entries(at, &self, "output_padding", 1, 0, extra);
  read_entries(at, &self, "output_shape", 1, 0, wanted);
  for (int i = 0; i < 2; i++)
    extra[i] = fit_transposed_axis(at, &self, &self.axes[i], extra[i], wanted[i]);
  const int64_t channels = read_grouped_channels(b, at, &groups);
  if (channels < 0) return decline(b, "the number of its output channels is unknown");
  term *x = to_images(b, at->inputs[0], &self, OD_UNKNOWN_DIM);
  term *strides = VECTOR(b, 1, self.axes[0].stride, self.axes[1].stride, 0);
  term *sizes = OP(b, "AddV2", OP(b, "Mul", shape_of(b, x), strides),
                   VECTOR(b, 0, extra[0], extra[1], channels));
  term *y = emit_window(b, "Conv2DBackpropInput", &self,
                        TERMS(cast(b, sizes, OD_INT32), to_filter(b, at->inputs[1], &self), x));
  const int64_t shape[] = {known_size(x, 0), self.rank == 3 ? 1 : OD_UNKNOWN_DIM, OD_UNKNOWN_DIM,
                           channels};
  return from_images(b, ensured(b, y, od_shape_of(4, shape)), &self, at->inputs[2]);
}

// Rounding the number of windows up is more padding at the end, but no window may start in that.
static window with_ceil_mode(site *at, window self) {
  const bool rounds_up = int_attr(at, "ceil_mode", 0);
  if (rounds_up && !has_auto_pad(&self, "NOTSET")) decline_attr(at, "ceil_mode");
  for (window_axis *axis = self.axes; axis < self.axes + 2; axis++) {
    if (axis->dilation != 1) decline_attr(at, "dilations");
    if (axis->before >= axis->size || axis->after >= axis->size) decline_attr(at, "pads");
    if (rounds_up) axis->after += axis->stride - 1;
    if (axis->after >= axis->size) axis->after = axis->size - 1;
  }
  return self;
}

static window read_pool(builder *b, site *at) {
  window self = read_window(b, at, NULL);
  resolve_auto_pad(at, &self);
  return self;
}

static term *max_pool(builder *b, site *at) {
  const window self = with_ceil_mode(at, read_pool(b, at));
  (void)int_attr(at, "storage_order", 0);  // It is only for the indices, which are declined.
  term *x = to_images(b, at->inputs[0], &self, OD_UNKNOWN_DIM);
  return from_images(b, emit_window(b, "MaxPool", &self, TERMS(x)), &self, NULL);
}

// The average over each window of `self`. x already has the padding of `done`, and zeros stand for
// the rest.
static term *padded_average(builder *b, term *x, window self, const window *done) {
  int64_t pads[8] = {0};
  bool is_padded = false;
  for (int i = 0; i < 2; i++) {
    pads[2 * i + 2] = self.axes[i].before - (done ? done->axes[i].before : 0);
    pads[2 * i + 3] = self.axes[i].after - (done ? done->axes[i].after : 0);
    is_padded |= pads[2 * i + 2] || pads[2 * i + 3];
    self.axes[i].before = self.axes[i].after = 0;
  }
  if (is_padded)
    x = OP(b, "Pad", x, integers(b, OD_INT64, od_shape_of(2, (int64_t[]){4, 2}), pads));
  return emit_window(b, "AvgPool", &self, TERMS(x));
}

// The share of each window that counts is the average of an image of ones.
static term *counted_share(builder *b, term *x, const window *self, const window *counted) {
  int64_t growth[] = {1, 0, 0, 1};
  for (int i = 0; counted && i < 2; i++)
    growth[1 + i] = counted->axes[i].before + counted->axes[i].after;
  term *sizes =
      OP(b, "AddV2", OP(b, "Mul", shape_of(b, x), VECTOR(b, 0, 1, 1, 0)), vector(b, 4, growth));
  return padded_average(b, OP(b, "Fill", sizes, like(b, x, 1)), *self, counted);
}

static term *average_pool(builder *b, site *at) {
  const window given = read_pool(b, at), self = with_ceil_mode(at, given);
  const bool counts_padding = int_attr(at, "count_include_pad", 0);
  term *x = to_images(b, at->inputs[0], &self, OD_UNKNOWN_DIM);
  if (self.pads_to_same && counts_padding) return decline_attr(at, "count_include_pad");
  if (self.pads_to_same)
    return from_images(b, emit_window(b, "AvgPool", &self, TERMS(x)), &self, NULL);
  term *y = padded_average(b, x, self, NULL);
  const bool is_extended = memcmp(self.axes, given.axes, sizeof self.axes) != 0;
  if (counts_padding ? is_extended : has_padding(&self))
    y = OP(b, "RealDiv", y, counted_share(b, x, &self, counts_padding ? &given : NULL));
  return from_images(b, y, &self, NULL);
}

static term *lp_pool(builder *b, site *at) {
  const window self = with_ceil_mode(at, read_pool(b, at));
  const double p = (double)int_attr(at, "p", 2);
  if (self.pads_to_same) return decline_attr(at, "auto_pad");
  term *x = to_images(b, at->inputs[0], &self, OD_UNKNOWN_DIM);
  term *mean = padded_average(b, OP(b, "Pow", OP(b, "Abs", x), like(b, x, p)), self, NULL);
  term *sum = OP(b, "Mul", mean, like(b, x, (double)(self.axes[0].size * self.axes[1].size)));
  return from_images(b, OP(b, "Pow", sum, like(b, x, 1 / p)), &self, NULL);
}

const op_rule window_rules[] = {
    {"AveragePool", 7, 22, RULE_WINDOW | RULE_WIDENS, average_pool, NULL},
    {"Conv", 1, 22, RULE_WINDOW | RULE_HEAVY, conv, NULL},
    {"ConvTranspose", 11, 22, RULE_WINDOW | RULE_HEAVY, conv_transpose, NULL},
    {"LpPool", 2, 22, RULE_WINDOW | RULE_WIDENS, lp_pool, NULL},
    {"MaxPool", 1, 22, RULE_WINDOW, max_pool, NULL},
    {0}};

#include "opdock/sdk/epilogue.h"

#include <math.h>

#include "opdock/sdk/matmul.h"
#include "opdock/sdk/window.h"

enum {
  MOST_CHANNELS = 1 << 24,
  // More must be backed by constant weights, so that a small model cannot ask for large vectors.
  MOST_UNBACKED_CHANNELS = 4096,
};

enum { INPUT_SCALE = 1, INPUT_OFFSET, INPUT_MEAN, INPUT_VARIANCE, BATCH_NORM_INPUTS };

// Adding it changes nothing, not even the sign of a zero.
#define NO_ADDEND (-0.0f)

// The parts of the formula come in this order.
typedef enum stage { STAGE_START, STAGE_SCALED, STAGE_BIASED, STAGE_SUMMED, STAGE_CLAMPED } stage;

typedef struct search {
  od_fusion *fusion;
  uint32_t abilities;
  od_epilogue_match *match;
  od_dtype dtype;  // Of the product.
  stage reached;
  int offset_count;
  bool has_factor;
  bool has_shift;
} search;

static bool is_op(const od_node *node, const char *op) { return strcmp(node->op, op) == 0; }

// How many elements the operand repeats after, if it runs along the last axes of whatever it is
// combined with, and that divides the channels; otherwise zero.
static int64_t period_of(const search *self, od_shape operand) {
  int64_t period = 1;
  for (int64_t axis = 0; axis < operand.rank; axis++) {
    const int64_t dim = operand.dims[axis];
    if (dim < 1 || dim > MOST_CHANNELS / period || (dim == 1 && period > 1)) return 0;
    period *= dim;
  }
  return operand.rank >= 0 && self->match->epilogue.channels % period == 0 ? period : 0;
}

static bool may_scale(const search *self) {
  return self->abilities & OD_EPILOGUE_SCALING && self->reached <= STAGE_SCALED;
}

// Whether the shift so far, and then `count` more addends, can all go before a factor.
static bool has_room_for_offsets(const search *self, int count) {
  const int room = self->abilities & OD_EPILOGUE_OFFSETS ? OD_EPILOGUE_MAX_OFFSETS : 0;
  return !self->has_factor && self->offset_count + self->has_shift + count <= room;
}

// An addend is the shift until another term follows it, and then becomes an offset.
static void vacate_shift(search *self) {
  od_epilogue *epilogue = &self->match->epilogue;
  self->reached = STAGE_SCALED;
  if (!self->has_shift) return;
  for (int64_t c = 0; c < epilogue->channels; c++) {
    epilogue->offsets[self->offset_count][c] = epilogue->shift[c];
    epilogue->shift[c] = NO_ADDEND;
  }
  self->offset_count++;
  self->has_shift = false;
  epilogue->is_scaled = true;
}

// Returns the vector of factors, for the caller to fill.
static float *next_factor(search *self) {
  vacate_shift(self);
  self->has_factor = self->match->epilogue.is_scaled = true;
  return self->match->epilogue.scale;
}

// The constant repeats.
static float term_at(const od_tensor *value, int64_t index) {
  index %= value->count;
  if (value->dtype == OD_FLOAT32) return ((const float *)value->data)[index];
  return (float)od_tensor_real(value, index);
}

static void add_constant(search *self, const od_tensor *value, bool subtracts) {
  const od_epilogue *epilogue = &self->match->epilogue;
  vacate_shift(self);
  self->has_shift = true;
  for (int64_t c = 0; c < epilogue->channels; c++)
    epilogue->shift[c] = subtracts ? -term_at(value, c) : term_at(value, c);
}

// As the op's own kernels have it: (x - mean) * factor + offset.
static bool take_batch_norm(search *self, od_node *node) {
  if (!may_scale(self) || !has_room_for_offsets(self, 1) || od_node_bool(node, "is_training") ||
      od_node_channels_first(node)) {
    return false;
  }
  const od_tensor *terms[BATCH_NORM_INPUTS];
  for (int64_t i = INPUT_SCALE; i < BATCH_NORM_INPUTS; i++) {
    terms[i] = od_node_input_value(node, i);
    if (!terms[i] || !period_of(self, od_tensor_shape(terms[i])) ||
        terms[i]->count != terms[INPUT_SCALE]->count) {
      return false;
    }
  }
  add_constant(self, terms[INPUT_MEAN], true);
  const float epsilon = (float)od_node_float(node, "epsilon");
  float *factors = next_factor(self);
  for (int64_t c = 0; c < self->match->epilogue.channels; c++) {
    factors[c] =
        term_at(terms[INPUT_SCALE], c) / sqrtf(term_at(terms[INPUT_VARIANCE], c) + epsilon);
  }
  add_constant(self, terms[INPUT_OFFSET], false);
  return true;
}

// Only then does multiplying by the reciprocals round as dividing does.
static bool are_powers_of_two(const od_tensor *value) {
  for (int64_t i = 0; i < value->count; i++) {
    const float divisor = term_at(value, i);
    int exponent;
    if (!isnormal(divisor) || !isnormal(1 / divisor) || fabsf(frexpf(divisor, &exponent)) != 0.5f)
      return false;
  }
  return true;
}

// `symbol` is that of the arithmetic, and the constant is input `side`.
static bool take_constant(search *self, char symbol, const od_tensor *value, int side) {
  if (!period_of(self, od_tensor_shape(value))) return false;
  if (symbol == '+' || (symbol == '-' && side == 1)) {
    if (self->has_shift && !has_room_for_offsets(self, 0)) return false;
    add_constant(self, value, symbol == '-');
    return true;
  }
  if (!has_room_for_offsets(self, 0) || (symbol == '/' && (side == 0 || !are_powers_of_two(value))))
    return false;
  float *factors = next_factor(self);
  for (int64_t c = 0; c < self->match->epilogue.channels; c++) {
    const float term = term_at(value, c);
    factors[c] = symbol == '-' ? -1 : (symbol == '/' ? 1 / term : term);
  }
  if (symbol == '-') add_constant(self, value, false);
  return true;
}

static int64_t add_input(search *self, od_node *node, int side) {
  self->match->inputs[self->match->input_count] = od_fusion_input(self->fusion, node, side);
  return self->match->input_count++;
}

// Whether neither is likely to be broadcast to the other.
static bool look_alike(od_shape a, od_shape b) {
  for (int64_t axis = 0; a.rank == b.rank && axis < a.rank; axis++) {
    if ((a.dims[axis] == 1) != (b.dims[axis] == 1)) return false;
  }
  return od_shapes_compatible(a, b);
}

static bool take_arithmetic(search *self, od_node *node, char symbol, int side) {
  od_epilogue *epilogue = &self->match->epilogue;
  const od_shape own = od_node_input_shape(node, 1 - side);
  const od_shape other = od_node_input_shape(node, side);
  const od_tensor *value = od_node_input_value(node, side);
  if (!(self->abilities & OD_EPILOGUE_RESHAPING) && (own.rank < 0 || other.rank > own.rank))
    return false;
  if (value && may_scale(self) && take_constant(self, symbol, value, side)) return true;
  if (symbol != '+' || node->output_dtypes[0] != self->dtype) return false;
  if (self->reached == STAGE_START && period_of(self, other) == epilogue->channels) {
    epilogue->bias_input = add_input(self, node, side);
    self->reached = STAGE_BIASED;
    return true;
  }
  if (!(self->abilities & OD_EPILOGUE_RESIDUAL) || self->reached >= STAGE_SUMMED ||
      !look_alike(own, other)) {
    return false;
  }
  epilogue->residual_input = add_input(self, node, side);
  self->reached = STAGE_SUMMED;
  return true;
}

static char symbol_of(od_node *node) {
  if (is_op(node, "BiasAdd")) return od_node_channels_first(node) ? '\0' : '+';
  if (is_op(node, "AddV2") || is_op(node, "Add")) return '+';
  if (is_op(node, "Sub")) return '-';
  if (is_op(node, "Mul")) return '*';
  return is_op(node, "RealDiv") ? '/' : '\0';
}

// The node is the only reader of the match's output.
static bool take(search *self, od_node *node) {
  for (int64_t i = 0; i < node->output_count; i++) {
    const od_tensor_id output = od_fusion_output(self->fusion, node, i);
    if (node->output_dtypes[i] != OD_FLOAT32 && node->output_dtypes[i] != self->dtype) return false;
    if (i > 0 && od_fusion_reader_count(self->fusion, output)) return false;
  }
  const bool comes_first = od_fusion_input(self->fusion, node, 0) == self->match->output;
  const char symbol = symbol_of(node);
  if (symbol) return take_arithmetic(self, node, symbol, comes_first ? 1 : 0);
  if (!comes_first) return false;
  if (is_op(node, "Cast")) return self->dtype != OD_FLOAT32 && !od_node_bool(node, "Truncate");
  if (is_op(node, "FusedBatchNorm") || is_op(node, "FusedBatchNormV3"))
    return take_batch_norm(self, node);
  if (is_op(node, "Relu") || is_op(node, "Relu6")) {
    self->match->epilogue.lowest = 0;
    if (is_op(node, "Relu6")) self->match->epilogue.highest = 6;
    self->reached = STAGE_CLAMPED;
    return true;
  }
  return self->abilities & OD_EPILOGUE_RESHAPING &&
         (is_op(node, "Reshape") || is_op(node, "Squeeze") || is_op(node, "ExpandDims"));
}

// Returns how many of the nodes make the longest run that ends in the product's dtype.
static int64_t follow(search *self, int64_t most_nodes) {
  od_epilogue_match *match = self->match;
  int64_t usable = 1;
  while (match->node_count < most_nodes &&
         od_fusion_reader_count(self->fusion, match->output) == 1) {
    od_node *reader = od_fusion_reader(self->fusion, match->output, 0);
    if (!reader || !take(self, reader)) break;
    match->nodes[match->node_count++] = reader;
    match->output = od_fusion_output(self->fusion, reader, 0);
    if (reader->output_dtypes[0] == self->dtype) usable = match->node_count;
  }
  return usable;
}

// They are one allocation, and start as terms that change nothing.
static od_status allocate_terms(od_epilogue *epilogue, int64_t offset_count) {
  const int64_t channels = epilogue->channels, count = (2 + offset_count) * channels;
  epilogue->scale = malloc((size_t)count * sizeof(float));
  if (!epilogue->scale) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) epilogue->scale[i] = i < channels ? 1 : NO_ADDEND;
  epilogue->shift = epilogue->scale + channels;
  for (int64_t i = 0; i < offset_count; i++)
    epilogue->offsets[i] = epilogue->scale + (2 + i) * channels;
  return OD_OK;
}

static od_status find_at_most(od_fusion *fusion, od_node *product, int64_t channels,
                              uint32_t abilities, int64_t most_nodes, od_epilogue_match *out) {
  *out = (od_epilogue_match){
      .epilogue = {.channels = channels, .lowest = -INFINITY, .highest = INFINITY},
      .nodes = {product},
      .node_count = 1,
      .inputs = {od_fusion_input(fusion, product, 0), od_fusion_input(fusion, product, 1)},
      .input_count = 2,
      .output = od_fusion_output(fusion, product, 0)};
  if (abilities & OD_EPILOGUE_SCALING) {
    OD_TRY(allocate_terms(&out->epilogue,
                          abilities & OD_EPILOGUE_OFFSETS ? OD_EPILOGUE_MAX_OFFSETS : 0));
  }
  search state = {
      .fusion = fusion, .abilities = abilities, .match = out, .dtype = product->output_dtypes[0]};
  const int64_t usable = follow(&state, most_nodes);
  if (usable == out->node_count) return OD_OK;
  // The last nodes were never cast back. Their terms cannot be taken out, so it starts again.
  od_epilogue_free(&out->epilogue);
  return find_at_most(fusion, product, channels, abilities, usable, out);
}

od_status od_epilogue_find(od_fusion *fusion, od_node *product, int64_t channels,
                           uint32_t abilities, od_epilogue_match *out) {
  const od_dtype dtype = product->output_dtypes[0];
  const bool is_narrow = dtype == OD_FLOAT16 || dtype == OD_BFLOAT16;
  if (channels < 1 || channels > MOST_CHANNELS || product->input_count != 2 ||
      (dtype != OD_FLOAT32 && !(is_narrow && abilities & OD_EPILOGUE_16_BITS))) {
    return od_errorf(OD_UNIMPLEMENTED, "an epilogue needs floats, and a known number of channels");
  }
  const od_tensor *weights = od_node_input_value(product, 1);
  if (abilities & OD_EPILOGUE_SCALING && channels > MOST_UNBACKED_CHANNELS &&
      !(weights && weights->count >= channels)) {
    return od_errorf(OD_UNIMPLEMENTED, "there are too many channels to scale");
  }
  return find_at_most(fusion, product, channels, abilities, OD_EPILOGUE_MAX_NODES, out);
}

od_status od_epilogue_claim(od_fusion *fusion, const od_epilogue_match *match,
                            od_compute_fn compute, void *kernel, od_destroy_fn destroy,
                            uint64_t flags) {
  uint32_t input_flags[sizeof match->inputs / sizeof *match->inputs] = {0};
  const int64_t residual = match->epilogue.residual_input;
  if (residual && match->may_overwrite_residual && match->inputs[residual] != match->inputs[0])
    input_flags[residual] = OD_GROUP_IN_PLACE;
  return od_fusion_claim(fusion, &(od_group){.struct_size = sizeof(od_group),
                                             .nodes = match->nodes,
                                             .node_count = match->node_count,
                                             .inputs = match->inputs,
                                             .input_flags = input_flags,
                                             .input_count = match->input_count,
                                             .outputs = &match->output,
                                             .output_count = 1,
                                             .compute = compute,
                                             .kernel = kernel,
                                             .destroy = destroy,
                                             .flags = flags});
}

od_status od_epilogue_fuse(od_fusion *fusion, void *user_data, int64_t channels,
                           const od_product_row *row) {
  od_epilogue_match match;
  OD_TRY(od_epilogue_find(fusion, fusion->anchor, channels, row->abilities, &match));
  void *kernel = NULL;
  od_status status = match.node_count > 1 ? row->create(user_data, fusion->anchor, &kernel) : OD_OK;
  if (status || !kernel) {
    od_epilogue_free(&match.epilogue);
    return status;
  }
  memcpy((char *)kernel + row->epilogue_offset, &match.epilogue, sizeof match.epilogue);
  return od_epilogue_claim(fusion, &match, row->compute, kernel, row->destroy, row->flags);
}

int64_t od_product_channels(od_node *node) {
  if (is_op(node, "MatMul") || is_op(node, "BatchMatMulV2")) {
    const od_shape b = od_node_input_shape(node, 1);
    return od_shape_dim(b, b.rank - (od_matmul_read_attrs(node).transpose_b ? 2 : 1));
  }
  return od_node_channels_first(node) ? OD_UNKNOWN_DIM
                                      : od_shape_dim(od_node_output_shape(node, 0), 3);
}

// With no more elements at the end than at the start, nothing was broadcast on the way.
od_status od_epilogue_check(const od_epilogue *epilogue, const od_compute *call, int64_t count) {
  if (call->outputs[0]->count == count &&
      (!epilogue->residual_input || call->inputs[epilogue->residual_input]->count == count)) {
    return OD_OK;
  }
  return od_errorf(OD_UNIMPLEMENTED, "an operation of the epilogue broadcasts");
}

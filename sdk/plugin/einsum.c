#include "opdock/sdk/einsum.h"

#include <inttypes.h>

#include "opdock/sdk/broadcast.h"

// A key names a label: a letter is its own byte, and the axes of the ellipsis count up from
// ELLIPSIS_KEY, last axis first.
enum { ELLIPSIS_KEY = 256, KEY_COUNT = ELLIPSIS_KEY + OD_DIMS_MAX_RANK, NO_ELLIPSIS = -1 };

// One operand's part of the equation.
typedef struct term {
  od_dims keys;
  int64_t ellipsis;  // Its place among the letters, or NO_ELLIPSIS.
} term;

typedef struct equation_terms {
  term terms[OD_LOOPS_OPERANDS];
  od_dims broadcast;  // What the ellipsis stands for.
} equation_terms;

// Reads up to the end, a comma or an arrow.
static od_status parse_term(const char **text, term *out) {
  out->keys.rank = 0;
  out->ellipsis = NO_ELLIPSIS;
  while (**text && **text != ',' && strncmp(*text, "->", 2) != 0) {
    if (**text != '.') {
      OD_TRY(od_dims_append(&out->keys, (unsigned char)*(*text)++));
    } else if (strncmp(*text, "...", 3) == 0 && out->ellipsis == NO_ELLIPSIS) {
      out->ellipsis = out->keys.rank;
      *text += 3;
    } else {
      return od_errorf(OD_INVALID_ARGUMENT, "a term may have dots only as one '...'");
    }
  }
  return OD_OK;
}

static od_status parse_equation(const char *text, int64_t input_count, term *terms) {
  if (input_count < 1 || input_count > 2) {
    return od_errorf(OD_INVALID_ARGUMENT, "there must be 1 or 2 inputs, not %" PRId64, input_count);
  }
  for (int64_t i = 0; i < input_count; i++) {
    OD_TRY(parse_term(&text, &terms[i]));
    const char *separator = i + 1 < input_count ? "," : "->";
    if (strncmp(text, separator, strlen(separator)) != 0) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "expected a term for each of the %" PRId64 " inputs, and then '->'",
                       input_count);
    }
    text += strlen(separator);
  }
  OD_TRY(parse_term(&text, &terms[OD_EINSUM_OUTPUT]));
  return *text ? od_errorf(OD_INVALID_ARGUMENT, "expected one term after '->'") : OD_OK;
}

// Puts the keys of an ellipsis of `rank` axes among the letters.
static od_status expand_ellipsis(term *operand, int64_t rank) {
  const od_dims letters = operand->keys;
  operand->keys.rank = operand->ellipsis;
  while (rank-- > 0) OD_TRY(od_dims_append(&operand->keys, ELLIPSIS_KEY + rank));
  return od_dims_append_range(&operand->keys, od_dims_shape(&letters), operand->ellipsis,
                              letters.rank);
}

static od_status bind_input(term *input, od_shape shape, od_dims *broadcast) {
  const int64_t letters = input->keys.rank;
  if (input->ellipsis == NO_ELLIPSIS) {
    return od_shape_require_rank(shape, letters, letters, "an input");
  }
  OD_TRY(od_shape_require_rank(shape, letters, OD_DIMS_MAX_RANK, "an input"));
  if (shape.rank < 0) return od_dims_unknown(OD_UNKNOWN_RANK, broadcast);
  const int64_t rank = shape.rank - letters;
  const od_shape axes = od_shape_of(rank, rank ? shape.dims + input->ellipsis : NULL);
  OD_TRY(od_broadcast_shapes(broadcast, axes, "the axes of the ellipsis"));
  return expand_ellipsis(input, rank);
}

// Checks that the inputs agree on the size of each letter, and gives the size of every key.
static od_status collect_sizes(const equation_terms *equation, const od_shape *inputs,
                               int64_t input_count, int64_t *sizes, bool *is_bound) {
  for (int64_t i = 0; i < input_count; i++) {
    const od_dims *keys = &equation->terms[i].keys;
    for (int64_t axis = 0; axis < keys->rank; axis++) {
      const int64_t key = keys->dims[axis];
      if (!is_bound[key]) sizes[key] = OD_UNKNOWN_DIM;
      is_bound[key] = true;
      if (key >= ELLIPSIS_KEY) {
        const od_shape broadcast = od_dims_shape(&equation->broadcast);
        sizes[key] = od_shape_dim(broadcast, broadcast.rank - 1 - (key - ELLIPSIS_KEY));
        continue;
      }
      od_status mismatch = od_dim_merge(&sizes[key], od_shape_dim(inputs[i], axis), "its sizes");
      if (mismatch) return od_status_prefix(mismatch, "label '%c'", (char)key);
    }
  }
  return OD_OK;
}

// Leaves a key for each axis of each operand whose rank is known.
static od_status resolve(const char *text, const od_shape *inputs, int64_t input_count,
                         equation_terms *equation, int64_t *sizes, od_dims *out_shape) {
  OD_TRY(parse_equation(text, input_count, equation->terms));
  equation->broadcast.rank = 0;
  for (int64_t i = 0; i < input_count; i++) {
    OD_TRY(bind_input(&equation->terms[i], inputs[i], &equation->broadcast));
  }
  bool is_bound[KEY_COUNT] = {false};
  OD_TRY(collect_sizes(equation, inputs, input_count, sizes, is_bound));
  term *output = &equation->terms[OD_EINSUM_OUTPUT];
  if (output->ellipsis != NO_ELLIPSIS) {
    if (equation->broadcast.rank < 0) return od_dims_unknown(OD_UNKNOWN_RANK, out_shape);
    OD_TRY(expand_ellipsis(output, equation->broadcast.rank));
  } else if (equation->broadcast.rank > 0) {
    return od_errorf(OD_INVALID_ARGUMENT, "the output lacks '...', which stands for %s",
                     od_shape_format(od_dims_shape(&equation->broadcast)).text);
  }
  out_shape->rank = output->keys.rank;
  for (int64_t axis = 0; axis < output->keys.rank; axis++) {
    const int64_t key = output->keys.dims[axis];
    if (!is_bound[key]) {
      return od_errorf(OD_INVALID_ARGUMENT, "the output's label '%c' is in no input", (char)key);
    }
    out_shape->dims[axis] = sizes[key];
  }
  return OD_OK;
}

od_status od_einsum_shape(const char *equation, const od_shape *inputs, int64_t input_count,
                          od_dims *out) {
  equation_terms terms = {0};
  int64_t sizes[KEY_COUNT];
  od_status status = resolve(equation, inputs, input_count, &terms, sizes, out);
  return status ? od_status_prefix(status, "equation '%s'", equation) : OD_OK;
}

od_status od_einsum_plan(const char *equation, const od_shape *inputs, int64_t input_count,
                         od_einsum *out) {
  equation_terms terms = {0};
  int64_t sizes[KEY_COUNT];
  od_dims output = {0};
  OD_TRY(resolve(equation, inputs, input_count, &terms, sizes, &output));
  uint8_t places[KEY_COUNT] = {0};  // One more than the index of each key's label.
  out->label_count = 0;
  for (int64_t i = -1; i < input_count; i++) {
    const int64_t operand = i < 0 ? OD_EINSUM_OUTPUT : i;
    const od_shape shape = i < 0 ? od_dims_shape(&output) : inputs[i];
    int64_t strides[OD_DIMS_MAX_RANK];
    od_dense_strides(shape, strides);
    for (int64_t axis = 0; axis < shape.rank; axis++) {
      const int64_t key = terms.terms[operand].keys.dims[axis];
      if (!places[key]) {
        out->labels[out->label_count++] = (od_einsum_label){.size = sizes[key]};
        places[key] = (uint8_t)out->label_count;
      }
      od_einsum_label *label = &out->labels[places[key] - 1];
      if (shape.dims[axis] != label->size) continue;
      label->is_in[operand] = true;
      if (label->size > 1) label->strides[operand] += strides[axis];
    }
  }
  return OD_OK;
}

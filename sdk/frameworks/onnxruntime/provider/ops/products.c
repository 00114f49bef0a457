// Products of matrices and tensors.
#include <ctype.h>
#include <limits.h>

#include "sdk/frameworks/onnxruntime/provider/site.h"

// A product takes either matrix transposed, which saves moving its elements one by one.
static bool take_transpose(builder *b, term **x) {
  const int64_t rank = (*x)->shape.rank;
  if (!(*x)->source || (*x)->permutation[rank - 2] != rank - 1) return false;
  *x = transposed(b, *x, with_axis_last(PLAIN_LAYOUT, rank, rank - 2).dims);
  return true;
}

static term *matrix_product(builder *b, term *x, term *y, bool transposes_x, bool transposes_y) {
  transposes_x ^= take_transpose(b, &x);
  transposes_y ^= take_transpose(b, &y);
  const bool is_plain = x->shape.rank == 2 && y->shape.rank == 2;
  return OP_WITH(b, is_plain ? "MatMul" : "BatchMatMulV2",
                 ATTRS(od_attr_bool(is_plain ? "transpose_a" : "adj_x", transposes_x),
                       od_attr_bool(is_plain ? "transpose_b" : "adj_y", transposes_y)),
                 x, y);
}

// The shape of x with another last size. It is a constant if at most one size is unknown, so that
// the graph knows the others.
static term *with_last_size(builder *b, term *x, int64_t size) {
  od_dims shape = {.rank = x->shape.rank};
  int doubts = 0;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = axis == shape.rank - 1 ? size : x->shape.dims[axis];
    doubts += shape.dims[axis] <= 0;
  }
  if (doubts <= 1) return vector(b, shape.rank, shape.dims);
  return joined(b, 0, TERMS(sizes_of(b, x, 0, shape.rank - 1), VECTOR(b, size)));
}

// A stack of matrices times one matrix is a single MatMul, the op that most plugins have.
static term *stacked_product(builder *b, term *x, term *y) {
  const int64_t depth = known_size(y, 0), columns = known_size(y, 1);
  if (x->shape.rank == 2 || y->shape.rank != 2 || depth <= 0 || columns <= 0)
    return matrix_product(b, x, y, false, false);
  term *shape = with_last_size(b, x, columns), *rows = flattened(b, x, x->shape.rank - 1);
  return OP(b, "Reshape", matrix_product(b, rows, y, false, false), shape);
}

static term *matmul(builder *b, site *at) {
  term *x = at->inputs[0], *y = at->inputs[1];
  const bool is_row = rank_of(b, x) == 1, is_column = rank_of(b, y) == 1;
  if (b->error || !x->shape.rank || !y->shape.rank) return decline(b, "an input is a scalar");
  if (is_row) x = OP(b, "ExpandDims", x, integer(b, 0));
  if (is_column) y = OP(b, "ExpandDims", y, integer(b, 1));
  term *product = stacked_product(b, x, y);
  if (is_row) product = squeezed(b, product, -2);
  return is_column ? squeezed(b, product, -1) : product;
}

static term *gemm(builder *b, site *at) {
  const od_shape matrix = od_shape_of(2, (int64_t[]){OD_UNKNOWN_DIM, OD_UNKNOWN_DIM});
  const double alpha = float_attr(at, "alpha", 1), beta = float_attr(at, "beta", 1);
  term *y = matrix_product(b, ensured(b, at->inputs[0], matrix), ensured(b, at->inputs[1], matrix),
                           int_attr(at, "transA", 0), int_attr(at, "transB", 0));
  term *addend = at->inputs[2];
  if (alpha != 1) y = OP(b, "Mul", y, like(b, y, alpha));
  if (!addend || beta == 0) return y;
  return OP(b, "AddV2", y, beta == 1 ? addend : OP(b, "Mul", addend, like(b, y, beta)));
}

// Without an arrow, the output has the ellipsis, and then the labels that appear once, in order.
static const char *explicit_equation(builder *b, const char *given) {
  char *equation = NEW(b, char, (int64_t)strlen(given) + 64), *end = equation;
  if (!equation) return "";
  int uses[UCHAR_MAX + 1] = {0};
  for (; *given; given++) {
    if (*given != ' ') uses[(unsigned char)(*end++ = *given)]++;
  }
  if (uses['>']) return equation;
  end = stpcpy(end, uses['.'] ? "->..." : "->");
  for (int label = 'A'; label <= 'z'; label++) {
    if (isalpha(label) && uses[label] == 1) *end++ = (char)label;
  }
  return equation;
}

static term *einsum(builder *b, site *at) {
  const char *equation = explicit_equation(b, text_attr(at, "equation", ""));
  return emit(b, "Einsum", ATTRS(od_attr_string("equation", equation)), inputs_of(at));
}

const op_rule product_rules[] = {{"Einsum", 12, 12, RULE_HEAVY, einsum, NULL},
                                 {"Gemm", 7, 13, RULE_HEAVY, gemm, NULL},
                                 {"MatMul", 1, 13, RULE_HEAVY, matmul, NULL},
                                 {0}};

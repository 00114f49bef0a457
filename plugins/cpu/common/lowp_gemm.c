// Plans a low-precision product, packs its constant operand, and chooses its method.
#include "plugins/cpu/common/lowp_gemm.h"

// Up to this many rows, dot products with the columns of B are faster than transposing those.
enum { MOST_DOT_ROWS = 4 };

static lowp_matrix matrix_of(const void *data, bool runs_along_depth, int64_t lines,
                             int64_t depth) {
  return (lowp_matrix){data, runs_along_depth ? depth : 1, runs_along_depth ? 1 : lines, 0};
}

od_status lowp_plan_call(const lowp_routines *routines, od_matmul_attrs attrs,
                         const od_compute *call, lowp_product *out) {
  *out = (lowp_product){.routines = routines, .c = call->outputs[0]};
  od_matmul *plan = &out->plan;
  OD_TRY(od_matmul_plan_call(attrs, call, plan));
  const int64_t depth = plan->depth;
  out->a = matrix_of(call->inputs[0]->data, !attrs.transpose_a, plan->rows, depth);
  out->b = matrix_of(call->inputs[1]->data, attrs.transpose_b, plan->columns, depth);
  // With one B, the matrices of A are one tall matrix.
  if (!attrs.transpose_a && call->inputs[1]->count == depth * plan->columns) {
    plan->rows *= plan->batch.count;
    od_loops_init(&plan->batch);
  }
  return OD_OK;
}

typedef struct constant_b {
  const lowp_routines *routines;
  lowp_matrix first;
  int64_t count, depth, columns;
} constant_b;

static void pack_matrices(const void *context, void *packed) {
  const constant_b *b = context;
  const lowp_routines *routines = b->routines;
  const int64_t width = round_up(b->columns, routines->lanes);
  for (int64_t i = 0; i < b->count; i++) {
    uint32_t *summaries =
        (uint32_t *)packed + i * lowp_packed_words(routines, b->depth, b->columns);
    routines->pack(lowp_from(b->first, routines->size, i * b->depth * b->columns, 0, 0), b->depth,
                   b->columns, summaries + width);
    memset(summaries, 0, (size_t)width * sizeof *summaries);
    if (!routines->summarize) continue;
    routines->summarize(summaries + width, lowp_words(routines, b->depth), b->columns, false,
                        summaries);
  }
}

od_status lowp_pack_constant(const lowp_routines *routines, od_node *node, bool is_transposed,
                             uint8_t flip, packed_weight *out) {
  *out = (packed_weight){0};
  const od_tensor *b = od_node_input_value(node, 1);
  if (!b || b->rank < 2 || !b->count) return OD_OK;
  const int64_t columns = b->dims[b->rank - (is_transposed ? 2 : 1)];
  const int64_t depth = b->dims[b->rank - (is_transposed ? 1 : 2)];
  // Such a matrix would be mostly padding.
  if (2 * columns <= routines->lanes || depth < 8) return OD_OK;
  constant_b source = {routines, matrix_of(b->data, is_transposed, columns, depth),
                       b->count / depth / columns, depth, columns};
  source.first.flip = flip;
  const int64_t words = source.count * lowp_packed_words(routines, depth, columns);
  const weight_layout layout = {words * (int64_t)sizeof(uint32_t), pack_matrices, &source};
  return pack_weight((weight_source){node, 1, false}, &layout, out);
}

od_status lowp_multiply(od_compute *call, const lowp_product *product) {
  const int64_t most_rows = product->b.depth_stride == 1 ? MOST_DOT_ROWS : 1;
  if (!product->packed_b && product->plan.rows <= most_rows && product->a.depth_stride == 1)
    return lowp_multiply_by_rows(call, product);
  return lowp_multiply_in_blocks(call, product);
}

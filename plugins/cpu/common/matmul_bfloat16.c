#include "plugins/cpu/common/matmul_bfloat16.h"

typedef struct bfloat16_kernel {
  bfloat16_routines routines;
  od_matmul_attrs attrs;
  packed_weight packed_b;
} bfloat16_kernel;

od_status bfloat16_matmul_create(void *user_data, od_node *node, void **out_kernel) {
  bfloat16_kernel kernel = {*(const bfloat16_routines *)user_data, od_matmul_read_attrs(node), {0}};
  OD_TRY(lowp_pack_constant(kernel.routines.products, node, kernel.attrs.transpose_b, 0,
                            &kernel.packed_b));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

typedef struct destination {
  const half_routines *halves;
  uint16_t *elements;
  int64_t columns;
} destination;

static void store_rounded(const void *context, const lowp_run *run) {
  const destination *output = context;
  output->halves->narrow(OD_BFLOAT16, (const float *)run->sums,
                         output->elements + run->c_row * output->columns + run->c_column,
                         run->count);
}

// A product with one column has the same elements as its transpose, which has one row.
static void exchange_operands(lowp_product *product) {
  od_matmul *plan = &product->plan;
  const lowp_matrix a = product->a;
  product->a = product->b;
  product->b = a;
  plan->columns = plan->rows;
  plan->rows = 1;
  for (int64_t axis = 0; axis < plan->batch.rank; axis++) {
    int64_t *strides = plan->batch.strides[axis];
    const int64_t of_a = strides[0];
    strides[0] = strides[1];
    strides[1] = of_a;
  }
}

od_status bfloat16_matmul_compute(void *kernel, od_compute *call) {
  const bfloat16_kernel *self = kernel;
  lowp_product product;
  OD_TRY(lowp_plan_call(self->routines.products, self->attrs, call, &product));
  if (!product.plan.depth) return call->host->tensor_zero(call->outputs[0]);
  if (product.plan.columns == 1) exchange_operands(&product);
  const destination output = {self->routines.halves, call->outputs[0]->data, product.plan.columns};
  product.packed_b = self->packed_b.data;
  product.store = store_rounded;
  product.context = &output;
  return lowp_multiply(call, &product);
}

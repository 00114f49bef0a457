#include "plugins/cuda/ops/matmul.h"

od_status multiplier_load(od_node *node, od_matmul_attrs attrs, multiplier *out) {
  const od_dtype dtype = node->output_dtypes[0];
  blas_library *blas = node->plugin_state;
  OD_TRY(function_load(node, FATBIN(products), "MatMul", dtype, &out->tiled));
  out->blas = dtype == OD_FLOAT32 && blas_library_open(blas) ? blas : NULL;
  out->attrs = attrs;
  return out->blas ? function_load(node, FATBIN(products), "Finish", dtype, &out->finish) : OD_OK;
}

od_status multiplier_fuse(void *user_data, od_fusion *fusion, od_create_fn create,
                          od_compute_fn compute, size_t offset) {
  return gpu_fuse_product(user_data, fusion, create, compute,
                          offset + offsetof(multiplier, epilogue), OD_KERNEL_CONCURRENT);
}

epilogue_args describe_epilogue(const od_epilogue *epilogue, gpu_function function,
                                const od_compute *call) {
  return (epilogue_args){
      epilogue->bias_input ? address_of(function, call->inputs[epilogue->bias_input]) : NULL,
      epilogue->channels != 0, epilogue->lowest, epilogue->highest};
}

product_shape product_shape_of(int64_t rows, int64_t columns, int64_t depth) {
  return (product_shape){(uint32_t)rows, (uint32_t)columns, (uint32_t)depth,
                         divisor_of(divide_up(rows, PRODUCT_TILE)),
                         divisor_of(divide_up(columns, PRODUCT_TILE))};
}

// One call of cuBLAS takes the innermost axis of the batch.
static od_status multiply_with_blas(const multiplier *self, od_compute *call,
                                    const od_matmul *plan) {
  const od_loops *batch = &plan->batch;
  const float *a = address_of(self->tiled, call->inputs[0]);
  const float *b = address_of(self->tiled, call->inputs[1]);
  float *output = address_of(self->tiled, call->outputs[0]);
  const int64_t run = od_loops_inner_size(batch);
  blas_products products = {.transpose_a = self->attrs.transpose_a,
                            .transpose_b = self->attrs.transpose_b,
                            .rows = (int)plan->rows,
                            .columns = (int)plan->columns,
                            .depth = (int)plan->depth,
                            .count = (int)run,
                            .a_stride = od_loops_inner_stride(batch, 0),
                            .b_stride = od_loops_inner_stride(batch, 1)};
  if (products.b_stride == 0 && !products.transpose_a) {  // The matrices of `a` make one tall one.
    products.rows *= products.count;
    products.count = 1;
  }
  od_cursor cursor;
  for (int64_t first = 0; first < batch->count; first += run) {
    od_cursor_seek(&cursor, batch, first);
    products.a = a + cursor.offsets[0];
    products.b = b + cursor.offsets[1];
    products.output = output + first * plan->rows * plan->columns;
    OD_TRY(blas_multiply(self->blas, call->stream, &products));
  }
  return OD_OK;
}

static od_status finish_product(const multiplier *self, od_compute *call) {
  const od_tensor *output = call->outputs[0];
  finish_args args = {.output = address_of(self->finish, output),
                      .count = (uint32_t)output->count,
                      .channels = divisor_of(self->epilogue.channels),
                      .epilogue = describe_epilogue(&self->epilogue, self->finish, call)};
  args.has_quads = self->epilogue.channels % QUAD == 0 && starts_quad(args.output, OD_FLOAT32);
  return launch_threads(self->finish, call, output->count / (args.has_quads ? QUAD : 1), &args);
}

od_status multiplier_launch(const multiplier *self, od_compute *call, const od_matmul *plan) {
  if (plan->depth == 0) return gpu_zero_product(&self->epilogue, call);
  if (self->blas) {
    OD_TRY(multiply_with_blas(self, call, plan));
    return self->epilogue.channels ? finish_product(self, call) : OD_OK;
  }
  matmul_args args = {.a = address_of(self->tiled, call->inputs[0]),
                      .b = address_of(self->tiled, call->inputs[1]),
                      .output = address_of(self->tiled, call->outputs[0]),
                      .transpose_a = self->attrs.transpose_a,
                      .transpose_b = self->attrs.transpose_b,
                      .shape = product_shape_of(plan->rows, plan->columns, plan->depth),
                      .epilogue = describe_epilogue(&self->epilogue, self->tiled, call)};
  OD_TRY(nest_from_loops(&plan->batch, &args.batch));
  return launch_blocks(self->tiled, call, plan->batch.count * product_tiles(args.shape), 1, &args);
}

static od_status create_matmul(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  multiplier kernel = {0};
  OD_TRY(multiplier_load(node, od_matmul_read_attrs(node), &kernel));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_matmul(void *kernel, od_compute *call) {
  const multiplier *self = kernel;
  od_matmul plan;
  OD_TRY(require_indexable(call));
  od_matmul_plan(self->attrs, od_tensor_shape(call->inputs[0]), od_tensor_shape(call->inputs[1]),
                 od_tensor_shape(call->outputs[0]), &plan);
  return multiplier_launch(self, call, &plan);
}

static od_status fuse_matmul(void *user_data, od_fusion *fusion) {
  return multiplier_fuse(user_data, fusion, create_matmul, compute_matmul, 0);
}

#define MATMUL(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_matmul, compute_matmul, .fuse = fuse_matmul, __VA_ARGS__)
GPU_MATMUL_OPS(MATMUL);

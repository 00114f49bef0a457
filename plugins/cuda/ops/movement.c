// The ops of kernels/movement.cu, which take every dtype whose elements are whole bytes.
#include "plugins/cuda/ops/movement.h"

#include "opdock/sdk/layout.h"
#include "opdock/sdk/permutation.h"
#include "plugins/gpu_common/movement.h"

DECLARE_FATBIN(movement);

// A packed dtype has no address for each element.
#define MOVED_DTYPES "{plain, float8}"

static uint32_t element_log2(od_dtype dtype) { return log2_up((int64_t)od_dtype_size(dtype)); }

static od_status find_units(const gpu_module *module, const char *name, od_dtype dtype,
                            unit_functions *out) {
  for (uint32_t log2 = element_log2(dtype); log2 < UNIT_SIZES; log2++) {
    OD_TRY(module_find(module, &out->by_log2[log2], "%s_%d", name, 1 << log2));
  }
  return OD_OK;
}

// The largest unit that divides all the addresses and byte counts whose bits are set in `bits`.
static uint32_t unit_log2(uint64_t bits) { return (uint32_t)__builtin_ctzll(bits | PACK_BYTES); }

// ---- Strided copies.

typedef struct copy_kernel {
  copier copies;
  od_layout layout;
} copy_kernel;

// Rewrites loops whose rows are contiguous in the largest units that fit, and returns their size.
static uint32_t widen_rows(od_loops *loops, const copy_args *args, uint32_t log2) {
  const int64_t inner = loops->rank - 1;
  const int64_t *steps = loops->strides[inner];
  if (steps[OD_COPY_TARGET] != 1 || (args->source && steps[OD_COPY_SOURCE] != 1)) return log2;
  uint64_t elements = (uint64_t)loops->dims[inner];
  for (int64_t axis = 0; axis < inner; axis++) {
    elements |=
        (uint64_t)(loops->strides[axis][OD_COPY_SOURCE] | loops->strides[axis][OD_COPY_TARGET]);
  }
  const uint32_t wide =
      unit_log2(elements << log2 | (uintptr_t)args->source | (uintptr_t)args->target);
  const int64_t factor = (int64_t)1 << (wide - log2);
  loops->dims[inner] /= factor;
  loops->count /= factor;
  for (int64_t axis = 0; axis < inner; axis++) {
    loops->strides[axis][OD_COPY_SOURCE] /= factor;
    loops->strides[axis][OD_COPY_TARGET] /= factor;
  }
  return wide;
}

static od_status launch_transpose(gpu_function function, od_compute *call, const copy_args *ends,
                                  const od_loops *loops, int64_t row_axis) {
  od_loops matrices;
  od_loops_init(&matrices);
  for (int64_t axis = 0; axis < loops->rank - 1; axis++) {
    const int64_t *strides = loops->strides[axis];
    if (axis != row_axis) od_loops_append(&matrices, loops->dims[axis], strides[0], strides[1], 0);
  }
  const int64_t rows = loops->dims[row_axis], columns = od_loops_inner_size(loops);
  transpose_args args = {
      .matrices = {.source = ends->source, .target = ends->target},
      .rows = (uint32_t)rows,
      .columns = (uint32_t)columns,
      .source_column_stride = (int32_t)od_loops_inner_stride(loops, OD_COPY_SOURCE),
      .target_row_stride = (int32_t)loops->strides[row_axis][OD_COPY_TARGET],
      .row_tiles = divisor_of(divide_up(rows, TRANSPOSE_TILE)),
      .column_tiles = divisor_of(divide_up(columns, TRANSPOSE_TILE))};
  OD_TRY(nest_from_loops(&matrices, &args.matrices.positions));
  return launch_blocks(function, call,
                       matrices.count * args.row_tiles.value * args.column_tiles.value, 1, &args);
}

od_status copier_launch(void *user_data, od_compute *call, const od_copy_plan *plan,
                        od_tensor *target, const od_tensor *source) {
  const copier *self = user_data;
  const uint32_t log2 = element_log2(target->dtype);
  const int64_t size = (int64_t)1 << log2;
  copy_args args = {.target =
                        (char *)address_of(self->transpose, target) + plan->target_first * size};
  if (source) args.source = (char *)address_of(self->transpose, source) + plan->source_first * size;
  const int64_t row_axis = gpu_transposed_axis(&plan->loops);
  if (row_axis >= 0) return launch_transpose(self->transpose, call, &args, &plan->loops, row_axis);
  od_loops loops = plan->loops;
  const gpu_function copy = self->copy.by_log2[widen_rows(&loops, &args, log2)];
  OD_TRY(nest_from_loops(&loops, &args.positions));
  return launch_threads(copy, call, divide_up(loops.count, COPY_UNITS_PER_THREAD), &args);
}

od_status copier_load(od_node *node, copier *out) {
  const od_dtype dtype = node->output_dtypes[0];
  gpu_module module;
  OD_TRY(module_load(node, FATBIN(movement), &module));
  OD_TRY(find_units(&module, "strided_copy", dtype, &out->copy));
  return module_find(&module, &out->transpose, "transpose_%d", (int)od_dtype_size(dtype));
}

static od_status create_copy(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  copy_kernel kernel = {0};
  if (strcmp(node->op, "Transpose") != 0) OD_TRY(od_layout_read(node, &kernel.layout));
  OD_TRY(copier_load(node, &kernel.copies));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_layout(void *kernel, od_compute *call) {
  copy_kernel *self = kernel;
  OD_TRY(require_indexable(call));
  return od_layout_run(&self->layout, call, copier_launch, &self->copies);
}

// Some of these write zeros, and float8_e8m0fnu has no zero.
#define LAYOUT(op, host_inputs)                                                          \
  CUDA_KERNEL(op, "T: {plain, float8_e4m3fn, float8_e5m2}", create_copy, compute_layout, \
              .host_memory = host_inputs)

OD_LAYOUT_OPS(LAYOUT);

static od_status compute_transpose(void *kernel, od_compute *call) {
  const od_tensor *input = call->inputs[0];
  od_dims permutation;
  od_copy_plan plan;
  OD_TRY(require_indexable(call));
  OD_TRY(od_permutation_read(call->inputs[1], input->rank, &permutation));
  od_permutation_plan(od_tensor_shape(input), permutation.dims, &plan);
  return copier_launch(&((copy_kernel *)kernel)->copies, call, &plan, call->outputs[0], input);
}

#define TRANSPOSE(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_copy, compute_transpose, __VA_ARGS__)
GPU_TRANSPOSE_OPS(TRANSPOSE, MOVED_DTYPES);

// ---- Gathers.

typedef struct gather_kernel {
  unit_functions gather;
  gpu_gather op;
} gather_kernel;

static od_status create_gather(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  gather_kernel kernel = {0};
  gpu_module module;
  OD_TRY(module_load(node, FATBIN(movement), &module));
  OD_TRY(find_units(&module, "gather", node->output_dtypes[0], &kernel.gather));
  OD_TRY(gpu_gather_read(node, &kernel.op));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_gather(void *kernel, od_compute *call) {
  const gather_kernel *self = kernel;
  const od_tensor *params = call->inputs[0], *indices = call->inputs[1], *output = call->outputs[0];
  gpu_gather_plan shape;
  OD_TRY(require_indexable(call));
  OD_TRY(gpu_plan_gather(&self->op, call, &shape));
  const uint32_t log2 = element_log2(params->dtype);
  const od_cuda *cuda = self->gather.by_log2[log2].cuda;
  gather_args args = {.params = cuda->address(params->span),
                      .indices = cuda->address(indices->span),
                      .output = cuda->address(output->span),
                      .fault = {cuda->fault_word(call->stream), self->op.fault},
                      .index_bytes = (uint32_t)od_dtype_size(indices->dtype),
                      .limit = shape.limit,
                      .depth = shape.depth,
                      .outer = divisor_of(shape.outer),
                      .picks = divisor_of(shape.picks)};
  memcpy(args.dims, shape.dims, sizeof args.dims);
  const uint32_t wide =
      unit_log2((uint64_t)shape.inner << log2 | (uintptr_t)args.params | (uintptr_t)args.output);
  args.inner = divisor_of(shape.inner >> (wide - log2));
  args.count = (uint32_t)(output->count >> (wide - log2));
  return launch_threads(self->gather.by_log2[wide], call, args.count, &args);
}

#define GATHER(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_gather, compute_gather, __VA_ARGS__)
GPU_GATHER_OPS(GATHER, MOVED_DTYPES, "");

// ---- Elements that are chosen by their position.

typedef struct position_kernel {
  gpu_function function;
  int64_t axis;  // Of OneHot.
} position_kernel;

static od_status create_by_position(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const bool is_one_hot = strcmp(node->op, "OneHot") == 0;
  position_kernel kernel = {.axis = is_one_hot ? od_node_int(node, "axis") : 0};
  gpu_module module;
  OD_TRY(module_load(node, FATBIN(movement), &module));
  OD_TRY(module_find(&module, &kernel.function, "%s_%d", is_one_hot ? "one_hot" : "band",
                     (int)od_dtype_size(node->output_dtypes[0])));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_one_hot(void *kernel, od_compute *call) {
  const position_kernel *self = kernel;
  OD_TRY(require_indexable(call));
  one_hot_args args = {.indices = address_of(self->function, call->inputs[0]),
                       .on_value = address_of(self->function, call->inputs[2]),
                       .off_value = address_of(self->function, call->inputs[3]),
                       .output = address_of(self->function, call->outputs[0]),
                       .index_bytes = (uint32_t)od_dtype_size(call->inputs[0]->dtype),
                       .plan = gpu_plan_one_hot(self->axis, call)};
  return launch_threads(self->function, call, args.plan.count, &args);
}

#define ONE_HOT(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_by_position, compute_one_hot, __VA_ARGS__)
GPU_ONE_HOT_OPS(ONE_HOT);

static od_status compute_band(void *kernel, od_compute *call) {
  const position_kernel *self = kernel;
  OD_TRY(require_indexable(call));
  band_args args = {address_of(self->function, call->inputs[0]),
                    address_of(self->function, call->outputs[0]), gpu_plan_band(call)};
  return launch_threads(self->function, call, args.plan.count, &args);
}

#define BAND(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_by_position, compute_band, __VA_ARGS__)
GPU_BAND_OPS(BAND);

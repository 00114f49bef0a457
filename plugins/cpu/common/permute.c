#include "plugins/cpu/common/permute.h"

#include "opdock/sdk/permutation.h"

// A tile and its transpose fit the L1 cache together.
enum { TILE_SIDE = 64, TILE_ELEMENTS = TILE_SIDE * TILE_SIDE };

// The plan as a batch of matrices, whose rows are contiguous in the source and whose columns are
// contiguous in the target.
typedef struct permute_job {
  transpose_fn transpose;
  int64_t size;
  const void *source;
  void *target;
  od_loops matrices;
  int64_t rows, columns;
  int64_t source_stride, target_stride;
  int64_t tile_rows, tile_columns;
  int64_t tiles_down, tiles_across;
} permute_job;

static void permute_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const permute_job *job = context;
  const int64_t tiles = job->tiles_down * job->tiles_across;
  for (int64_t item = begin; item < end; item++) {
    od_cursor matrix;
    od_cursor_seek(&matrix, &job->matrices, item / tiles);
    const int64_t row = item % job->tiles_down * job->tile_rows;
    const int64_t column = item % tiles / job->tiles_down * job->tile_columns;
    const int64_t from = matrix.offsets[0] + row * job->source_stride + column;
    const int64_t to = matrix.offsets[1] + column * job->target_stride + row;
    job->transpose(element_at(job->source, from, job->size), job->source_stride,
                   min_int(job->tile_rows, job->rows - row),
                   min_int(job->tile_columns, job->columns - column),
                   mutable_element_at(job->target, to, job->size), job->target_stride);
  }
}

od_status permute(od_compute *call, transpose_fn transpose, const od_copy_plan *plan, int64_t size,
                  void *target, const void *source) {
  const od_loops *loops = &plan->loops;
  const int64_t last = loops->rank - 1;
  int64_t contiguous = last;
  while (contiguous >= 0 && loops->strides[contiguous][OD_COPY_SOURCE] != 1) contiguous--;
  if (!transpose || loops->count == 0 || contiguous < 0 || contiguous == last) {
    return od_copy_on_host(call, plan, (uint64_t)size, target, source);
  }
  permute_job job = {.transpose = transpose,
                     .size = size,
                     .source = element_at(source, plan->source_first, size),
                     .target = mutable_element_at(target, plan->target_first, size),
                     .rows = loops->dims[last],
                     .columns = loops->dims[contiguous],
                     .source_stride = loops->strides[last][OD_COPY_SOURCE],
                     .target_stride = loops->strides[contiguous][OD_COPY_TARGET]};
  od_loops_init(&job.matrices);
  for (int64_t axis = 0; axis < last; axis++) {
    if (axis == contiguous) continue;
    od_loops_append(&job.matrices, loops->dims[axis], loops->strides[axis][OD_COPY_SOURCE],
                    loops->strides[axis][OD_COPY_TARGET], 0);
  }
  // A thin matrix gets long tiles.
  job.tile_rows =
      min_int(job.rows, round_up(TILE_ELEMENTS / min_int(job.columns, TILE_SIDE), TILE_SIDE));
  job.tile_columns = min_int(job.columns, round_up(TILE_ELEMENTS / job.tile_rows, TILE_SIDE));
  job.tiles_down = divide_up(job.rows, job.tile_rows);
  job.tiles_across = divide_up(job.columns, job.tile_columns);
  return parallel_items(call, job.matrices.count * job.tiles_down * job.tiles_across,
                        (double)(job.tile_rows * job.tile_columns), 0, permute_items, &job);
}

od_status transpose_compute(void *kernel, od_compute *call) {
  const od_tensor *x = call->inputs[0];
  od_dims permutation;
  OD_TRY(od_permutation_read(call->inputs[1], x->rank, &permutation));
  od_copy_plan plan;
  od_permutation_plan(od_tensor_shape(x), permutation.dims, &plan);
  return permute(call, *(const transpose_fn *)kernel, &plan, (int64_t)od_dtype_size(x->dtype),
                 call->outputs[0]->data, x->data);
}

#include "plugins/cpu/common/elementwise.h"

#include "opdock/sdk/window.h"
#include "plugins/cpu/common/streaming.h"

// What a library function or a conversion costs, against a vectorised addition.
enum { SCALAR_COST = 4 };

// Up to this, starting a row costs more than computing it.
enum { SHORT_ROW_BYTES = 256 };

static bool is_stored_as_computed(od_dtype result) {
  return result == OD_BOOL || dtype_is_wide(result);
}

static bool needs_widening(bool is_direct, const half_routines *halves, od_dtype dtype) {
  return !dtype_is_wide(dtype) && (!is_direct || halves);
}

od_status require_divisors(const od_tensor *divisors) {
  for (int64_t i = 0; i < divisors->count; i++) {
    if (od_tensor_int(divisors, i) == 0)
      return od_errorf(OD_INVALID_ARGUMENT, "integer division by zero");
  }
  return OD_OK;
}

typedef struct unary_job {
  const unary_op *op;
  const od_tensor *x;
  od_tensor *y;
} unary_job;

static void unary_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const unary_job *job = context;
  const unary_op *op = job->op;
  const od_dtype dtype = job->x->dtype;
  const unary_row_fn row = op->direct ? op->direct : op->wide[wide_type_of(dtype)];
  const bool widens = needs_widening(op->direct, op->halves, dtype);
  const bool narrows = widens && !is_stored_as_computed(job->y->dtype);
  wide_block block;
  for (int64_t count; begin < end; begin += count) {
    count = widens ? min_int(WIDE_BLOCK, end - begin) : end - begin;
    const void *x = element_at(job->x->data, begin, (int64_t)od_dtype_size(dtype));
    void *y = mutable_element_at(job->y->data, begin, (int64_t)od_dtype_size(job->y->dtype));
    if (widens) widen_with(op->halves, dtype, x, &block, count);
    row(widens ? &block : x, narrows ? &block : y, count, op->alpha);
    if (narrows) narrow_with(op->halves, dtype, &block, y, count);
  }
}

static void streamed_unary_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const unary_job *job = context;
  const int64_t size = (int64_t)od_dtype_size(job->y->dtype);
  const int shift = __builtin_ctzll((uint64_t)size);
  wide_block piece;
  for (int64_t offset = begin * size, bytes; offset < end * size; offset += bytes) {
    const char *x = (const char *)job->x->data + offset;
    char *y = (char *)job->y->data + offset;
    bytes = streamed_piece_bytes(y, end * size - offset);
    job->op->direct(x, &piece, bytes >> shift, job->op->alpha);
    stream_piece(y, &piece, bytes, x, NULL);
  }
  end_streaming();
}

od_status unary_compute(void *kernel, od_compute *call) {
  const unary_job job = {kernel, call->inputs[0], call->outputs[0]};
  const bool streams = job.y->count > TASK_COST && job.op->direct &&
                       !needs_widening(true, job.op->halves, job.x->dtype) &&
                       is_worth_streaming(call);
  return parallel_items(call, job.y->count, job.op->direct ? 1 : SCALAR_COST, 0,
                        streams ? streamed_unary_items : unary_items, &job);
}

od_status leaky_relu_create(void *user_data, od_node *node, void **out_kernel) {
  unary_op op = *(const unary_op *)user_data;
  op.alpha = (float)od_node_float(node, "alpha");
  return od_kernel_from_state(&op, sizeof op, out_kernel);
}

bool gelu_is_approximate(od_node *node) {
  return strcmp(od_node_string(node, "approximate"), "tanh") == 0;
}

od_status gelu_create(void *user_data, od_node *node, void **out_kernel) {
  *out_kernel = (unary_op *)user_data + gelu_is_approximate(node);
  return OD_OK;
}

typedef struct binary_job {
  binary_row_fn row;
  const half_routines *halves;
  bool widens;
  bool streams;
  bool is_whole[2];  // The input is not broadcast.
  od_dtype dtype;
  const void *inputs[2];
  od_tensor *z;
  od_loops loops;
} binary_job;

static void widened_row(const binary_job *job, const void *x, int64_t x_step, const void *y,
                        int64_t y_step, void *z, int64_t count) {
  const od_dtype dtype = job->dtype;
  const bool narrows = !is_stored_as_computed(job->z->dtype);
  wide_block x_block;
  wide_block y_block;
  wide_block z_block;
  widen_with(job->halves, dtype, x, &x_block, x_step ? count : 1);
  widen_with(job->halves, dtype, y, &y_block, y_step ? count : 1);
  job->row(&x_block, x_step, &y_block, y_step, narrows ? &z_block : z, count);
  if (narrows) narrow_with(job->halves, dtype, &z_block, z, count);
}

static void streamed_row(const binary_job *job, const char *x, int64_t x_step, const char *y,
                         int64_t y_step, char *z, int64_t count) {
  const int shift = __builtin_ctzll(od_dtype_size(job->dtype));
  wide_block piece;
  for (int64_t offset = 0, bytes; offset < count << shift; offset += bytes) {
    bytes = streamed_piece_bytes(z + offset, (count << shift) - offset);
    job->row(x + offset * x_step, x_step, y + offset * y_step, y_step, &piece, bytes >> shift);
    stream_piece(z + offset, &piece, bytes, job->is_whole[0] ? x + offset : NULL,
                 job->is_whole[1] ? y + offset : NULL);
  }
}

static void binary_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const binary_job *job = context;
  const int64_t size = (int64_t)od_dtype_size(job->dtype);
  const int64_t result_size = (int64_t)od_dtype_size(job->z->dtype);
  const int64_t x_step = od_loops_inner_stride(&job->loops, 0);
  const int64_t y_step = od_loops_inner_stride(&job->loops, 1);
  const int64_t longest = job->widens ? WIDE_BLOCK : INT64_MAX;
  od_cursor cursor;
  od_cursor_seek(&cursor, &job->loops, begin);
  for (int64_t count; begin < end; begin += count) {
    count = od_cursor_run(&cursor, &job->loops, min_int(longest, end - begin));
    const void *x = element_at(job->inputs[0], cursor.offsets[0], size);
    const void *y = element_at(job->inputs[1], cursor.offsets[1], size);
    void *z = mutable_element_at(job->z->data, begin, result_size);
    if (job->widens) {
      widened_row(job, x, x_step, y, y_step, z, count);
    } else if (job->streams) {
      streamed_row(job, x, x_step, y, y_step, z, count);
    } else {
      job->row(x, x_step, y, y_step, z, count);
    }
    od_cursor_advance(&cursor, &job->loops, count);
  }
  if (job->streams) end_streaming();
}

// Where one short row is broadcast over all the others, as a bias is, repeats it in `pattern` so
// that the rows become long. The last of the new rows may reach past the count, and is cut short.
static void lengthen_rows(binary_job *job, wide_block *pattern) {
  od_loops *loops = &job->loops;
  if (loops->rank != 2 || loops->strides[1][0] != 1 || loops->strides[1][1] != 1) return;
  const int repeated = loops->strides[0][0] == 0 ? 0 : 1;
  const int64_t row_bytes = loops->dims[1] * (int64_t)od_dtype_size(job->dtype);
  if (row_bytes == 0 || row_bytes > SHORT_ROW_BYTES) return;
  const int64_t copies = min_int((int64_t)sizeof *pattern / row_bytes, loops->dims[0] / 8);
  if (copies < 2) return;
  for (int64_t i = 0; i < copies; i++) {
    memcpy(mutable_element_at(pattern, i, row_bytes), job->inputs[repeated], (size_t)row_bytes);
  }
  job->inputs[repeated] = pattern;
  loops->dims[0] = divide_up(loops->dims[0], copies);
  loops->dims[1] *= copies;
  loops->strides[0][1 - repeated] *= copies;
}

// Writes the first output, with `y` taken to have `y_shape`. Kept out of line, so that a caller's
// fast path does not set up this frame.
__attribute__((noinline)) static od_status broadcast(od_compute *call, const binary_op *op,
                                                     const od_tensor *x, const od_tensor *y,
                                                     od_shape y_shape) {
  binary_job job;
  job.row = op->direct ? op->direct : op->wide[wide_type_of(x->dtype)];
  job.halves = op->halves;
  job.widens = needs_widening(op->direct, op->halves, x->dtype);
  job.dtype = x->dtype;
  job.inputs[0] = x->data;
  job.inputs[1] = y->data;
  job.z = call->outputs[0];
  job.is_whole[0] = x->count == job.z->count;
  job.is_whole[1] = y->count == job.z->count;
  const od_shape shapes[] = {od_tensor_shape(x), y_shape};
  od_broadcast_plan(shapes, 2, od_tensor_shape(job.z), &job.loops);
  wide_block pattern;
  lengthen_rows(&job, &pattern);
  job.streams = op->direct && !job.widens &&
                od_loops_inner_size(&job.loops) >= STREAMED_PIECE_BYTES && is_worth_streaming(call);
  return parallel_items(call, job.z->count, op->direct ? 1 : SCALAR_COST, 0, binary_items, &job);
}

od_status binary_compute(void *kernel, od_compute *call) {
  const binary_op *op = kernel;
  const od_tensor *x = call->inputs[0];
  const od_tensor *y = call->inputs[1];
  const od_tensor *z = call->outputs[0];
  const int64_t count = z->count;
  if (needs_widening(op->direct, op->halves, x->dtype) || x->count != count || y->count != count ||
      count > TASK_COST) {
    return broadcast(call, op, x, y, od_tensor_shape(y));
  }
  const binary_row_fn row = op->direct ? op->direct : op->wide[wide_type_of(x->dtype)];
  row(x->data, 1, y->data, 1, z->data, count);
  return OD_OK;
}

od_status add_n_compute(void *kernel, od_compute *call) {
  od_tensor *sum = call->outputs[0];
  if (call->input_count == 1) memmove(sum->data, call->inputs[0]->data, od_tensor_bytes(sum));
  for (int64_t i = 1; i < call->input_count; i++) {
    const od_tensor *so_far = i == 1 ? call->inputs[0] : sum;
    OD_TRY(broadcast(call, kernel, so_far, call->inputs[i], od_tensor_shape(sum)));
  }
  return OD_OK;
}

typedef struct bias_add_kernel {
  const binary_op *add;
  bool channels_first;
} bias_add_kernel;

od_status bias_add_create(void *user_data, od_node *node, void **out_kernel) {
  const bias_add_kernel kernel = {user_data, od_node_channels_first(node)};
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

od_status bias_add_compute(void *kernel, od_compute *call) {
  const bias_add_kernel *self = kernel;
  const od_tensor *value = call->inputs[0];
  const od_tensor *bias = call->inputs[1];
  const int64_t axis = self->channels_first ? 1 : value->rank - 1;
  od_dims aligned;
  return broadcast(call, self->add, value, bias,
                   od_broadcast_along_axis(bias->count, axis, value->rank, &aligned));
}

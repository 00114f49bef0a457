// Runs a chain. Its output is seen as sheets of rows of columns, within which each input either
// moves along an axis or stays; a block is some rows, or a part of one.
#include "plugins/cpu/common/chain.h"

enum {
  BLOCK_FLOATS = 1024,
  LONGEST_WHOLE_ROW = 1 << 16,
  // Starting a shorter row costs more than computing it, so such an input is repeated over a block.
  SHORT_ROW = 64
};

// The part of a tensor that a block needs, with no gaps.
typedef struct operand {
  const float *data;
  bool has_columns;
  bool has_rows;
} operand;

typedef struct chain_job {
  const chain *chain;
  const od_tensor *const *inputs;
  const od_tensor *output;
  // Bit i of each says that input i moves along it.
  uint32_t axis_movers[CHAIN_MOST_RANK];
  uint32_t column_movers, row_movers;
  uint32_t repeated;  // The inputs that are repeated over a block, each in a buffer of its own.
  int64_t sheet_rank, rows, columns;
  int64_t block_rows, block_columns, row_blocks, column_blocks;
  int64_t buffer_floats;
} chain_job;

typedef struct block {
  int64_t rows, columns;
} block;

static int64_t width_of(operand value, block size) { return value.has_columns ? size.columns : 1; }
static int64_t height_of(operand value, block size) { return value.has_rows ? size.rows : 1; }

static const float *row_of(operand value, block size, int64_t row) {
  return value.has_rows ? value.data + row * width_of(value, size) : value.data;
}

static bool is_scalar(operand value) { return !value.has_columns && !value.has_rows; }

static bool lies_like(operand value, operand result) {
  return is_scalar(value) ||
         (value.has_columns == result.has_columns && value.has_rows == result.has_rows);
}

static inline operand run_binary(binary_row_fn combine, operand x, operand y, block size,
                                 float *target) {
  const operand result = {target, x.has_columns || y.has_columns, x.has_rows || y.has_rows};
  if (lies_like(x, result) && lies_like(y, result)) {
    combine(x.data, !is_scalar(x), y.data, !is_scalar(y), target,
            height_of(result, size) * width_of(result, size));
    return result;
  }
  for (int64_t row = 0; row < size.rows; row++) {
    combine(row_of(x, size, row), x.has_columns, row_of(y, size, row), y.has_columns,
            target + row * size.columns, size.columns);
  }
  return result;
}

static inline operand run_step(const chain_step *step, const operand *values, block size,
                               float *target) {
  const chain_op *op = step->op;
  const operand x = values[step->operands[0]];
  if (op->binary) return run_binary(op->binary, x, values[step->operands[1]], size, target);
  const int64_t height = height_of(x, size), width = width_of(x, size);
  if (op->unary) op->unary(x.data, target, height * width, step->alpha);
  for (int64_t row = 0; !op->unary && row < height; row++) {
    if (op->reduce) {
      target[row] = op->reduce(x.data + row * width, width);
    } else {
      op->map_row(x.data + row * width, target + row * width, width);
    }
  }
  return (operand){target, x.has_columns && !op->reduce, x.has_rows};
}

// `values` has the inputs.
static void run_block(const chain *self, operand *values, block size, float *buffers,
                      int64_t buffer_floats, float *output) {
  for (int i = 0; i < self->step_count; i++) {
    const chain_step *step = &self->steps[i];
    float *target = i == self->step_count - 1 ? output : buffers + step->buffer * buffer_floats;
    values[CHAIN_MOST_INPUTS + i] = run_step(step, values, size, target);
  }
}

static operand locate_input(const chain_job *job, int index, int64_t sheet, int64_t row,
                            int64_t column) {
  operand found = {NULL, job->column_movers >> index & 1, job->row_movers >> index & 1};
  int64_t stride = found.has_columns ? job->columns : 1;
  int64_t offset = (found.has_columns ? column : 0) + (found.has_rows ? row * stride : 0);
  if (found.has_rows) stride *= job->rows;
  for (int64_t axis = job->sheet_rank - 1; sheet > 0; sheet /= job->output->dims[axis--]) {
    if (!(job->axis_movers[axis] >> index & 1)) continue;
    offset += sheet % job->output->dims[axis] * stride;
    stride *= job->output->dims[axis];
  }
  found.data = (const float *)job->inputs[index]->data + offset;
  return found;
}

static void run_blocks(const void *context, int64_t begin, int64_t end, void *scratch) {
  const chain_job *job = context;
  const chain *self = job->chain;
  operand values[CHAIN_MOST_INPUTS + CHAIN_MOST_STEPS];
  int64_t column_block = begin % job->column_blocks;
  int64_t row_block = begin / job->column_blocks % job->row_blocks;
  int64_t sheet = begin / job->column_blocks / job->row_blocks;
  for (int64_t item = begin; item < end; item++) {
    const int64_t row = row_block * job->block_rows, column = column_block * job->block_columns;
    const block size = {min_int(job->block_rows, job->rows - row),
                        min_int(job->block_columns, job->columns - column)};
    float *spare = (float *)scratch + self->buffer_count * job->buffer_floats;
    for (int i = 0; i < self->input_count; i++) {
      values[i] = locate_input(job, i, sheet, row, column);
      if (!(job->repeated >> i & 1)) continue;
      for (int64_t copy = 0; (item == begin || row == 0) && copy < job->block_rows; copy++) {
        memcpy(spare + copy * size.columns, values[i].data, (size_t)size.columns * sizeof(float));
      }
      values[i] = (operand){spare, true, true};
      spare += job->buffer_floats;
    }
    run_block(self, values, size, scratch, job->buffer_floats,
              (float *)job->output->data + (sheet * job->rows + row) * job->columns + column);
    if (++column_block < job->column_blocks) continue;
    column_block = 0;
    if (++row_block < job->row_blocks) continue;
    row_block = 0;
    sheet++;
  }
}

// False if an input is wider than the output, as before a reduction.
static bool find_movers(chain_job *job) {
  const od_tensor *output = job->output;
  for (int i = 0; i < job->chain->input_count; i++) {
    const od_tensor *input = job->inputs[i];
    for (int64_t own = 0, axis = output->rank - input->rank; own < input->rank; own++, axis++) {
      if (input->dims[own] == 1) continue;
      if (input->dims[own] != output->dims[axis]) return false;
      job->axis_movers[axis] |= 1U << i;
    }
  }
  return true;
}

// Takes the last of the sheets' axes for as long as the same inputs move, `most` at most. Returns
// the product of their sizes.
static int64_t take_axes(chain_job *job, int64_t most, uint32_t *out_movers) {
  int64_t size = 1;
  for (; job->sheet_rank > 0 && most > 0; job->sheet_rank--, most--) {
    const int64_t axis = job->sheet_rank - 1;
    if (job->output->dims[axis] == 1) continue;
    if (size > 1 && job->axis_movers[axis] != *out_movers) break;
    *out_movers = job->axis_movers[axis];
    size *= job->output->dims[axis];
  }
  return size;
}

static od_status run_in_blocks(const chain *self, od_compute *call) {
  chain_job job = {self, call->inputs, call->outputs[0], .sheet_rank = call->outputs[0]->rank};
  if (job.sheet_rank > CHAIN_MOST_RANK || !find_movers(&job)) {
    return od_errorf(OD_UNIMPLEMENTED, "a chain cannot broadcast like this");
  }
  job.columns = take_axes(&job, self->needs_whole_rows ? 1 : CHAIN_MOST_RANK, &job.column_movers);
  job.rows = take_axes(&job, CHAIN_MOST_RANK, &job.row_movers);
  job.block_columns = self->needs_whole_rows ? job.columns : min_int(job.columns, BLOCK_FLOATS);
  if (job.block_columns > LONGEST_WHOLE_ROW)
    return od_errorf(OD_UNIMPLEMENTED, "the rows are too long for a chain");
  job.block_rows = min_int(job.rows, max_int(1, BLOCK_FLOATS / job.columns));
  job.row_blocks = divide_up(job.rows, job.block_rows);
  job.column_blocks = divide_up(job.columns, job.block_columns);
  if (job.columns < SHORT_ROW && job.row_blocks > 1)
    job.repeated = job.column_movers & ~job.row_movers;
  job.buffer_floats = round_up(job.block_rows * job.block_columns, 16);
  const int64_t buffers = self->buffer_count + __builtin_popcount(job.repeated);
  const int64_t sheets = job.output->count / job.rows / job.columns;
  return parallel_items(call, sheets * job.row_blocks * job.column_blocks,
                        (double)job.buffer_floats * self->step_count,
                        buffers * job.buffer_floats * (int64_t)sizeof(float), run_blocks, &job);
}

// A small output whose inputs are like it, or scalars, is one block, and needs no plan.
od_status chain_compute(void *kernel, od_compute *call) {
  const chain *self = kernel;
  const int64_t count = call->outputs[0]->count;
  if (self->needs_whole_rows || count > BLOCK_FLOATS ||
      count * self->buffer_count > 2L * BLOCK_FLOATS) {
    return run_in_blocks(self, call);
  }
  operand values[CHAIN_MOST_INPUTS + CHAIN_MOST_STEPS];
  for (int i = 0; i < self->input_count; i++) {
    const od_tensor *input = call->inputs[i];
    if (input->count != count && input->count != 1) return run_in_blocks(self, call);
    values[i] = (operand){input->data, input->count != 1, false};
  }
  _Alignas(64) float buffers[2 * BLOCK_FLOATS];
  run_block(self, values, (block){1, count}, buffers, count, call->outputs[0]->data);
  return OD_OK;
}

// MatMulInteger and MatMulNBits with plain loops.
#include "opdock/sdk/matmul.h"
#include "plugins/cpu/common/matmul_nbits.h"

// Element `index` of an int8 or uint8 tensor, which repeats; or zero if there is no tensor.
static int32_t integer_at(const od_tensor *tensor, int64_t index) {
  if (!tensor) return 0;
  const uint8_t byte =
      ((const uint8_t *)tensor->data)[index < tensor->count ? index : index % tensor->count];
  return tensor->dtype == OD_INT8 ? (byte ^ 0x80) - 0x80 : byte;
}

typedef struct integer_job {
  const od_compute *call;
  od_matmul plan;
} integer_job;

// The sums are unsigned, so that one that is too large wraps.
static void integer_rows(const void *context, int64_t begin, int64_t end, void *scratch) {
  const integer_job *job = context;
  const od_tensor *const *inputs = job->call->inputs;
  const od_matmul *plan = &job->plan;
  const int64_t columns = plan->columns, depth = plan->depth;
  const uint8_t flip = inputs[1]->dtype == OD_INT8 ? 0x80 : 0;
  int32_t *b_points = scratch;
  for (int64_t item = begin; item < end; item++) {
    od_cursor batch;
    od_cursor_seek(&batch, &plan->batch, item / plan->rows);
    const int64_t row = batch.offsets[0] / depth + item % plan->rows;
    const int32_t a_point = integer_at(inputs[2], row);
    for (int64_t j = 0; j < columns; j++)
      b_points[j] = integer_at(inputs[3], batch.offsets[1] / depth + j) + flip;
    const uint8_t *b = element_at(inputs[1]->data, batch.offsets[1], 1);
    uint32_t *sums = (uint32_t *)job->call->outputs[0]->data + item * columns;
    for (int64_t k = 0; k < depth; k++, b += columns) {
      const int32_t factor = integer_at(inputs[0], row * depth + k) - a_point;
      for (int64_t j = 0; j < columns; j++)
        sums[j] += (uint32_t)(factor * ((b[j] ^ flip) - b_points[j]));
    }
  }
}

static od_status plain_integer_compute(void *kernel, od_compute *call) {
  (void)kernel;
  integer_job job = {.call = call};
  const od_matmul *plan = &job.plan;
  OD_TRY(od_matmul_plan_call((od_matmul_attrs){0}, call, &job.plan));
  OD_TRY(call->host->tensor_zero(call->outputs[0]));
  if (!plan->depth) return OD_OK;
  return parallel_items(call, plan->batch.count * plan->rows, (double)(plan->columns * plan->depth),
                        plan->columns * (int64_t)sizeof(int32_t), integer_rows, &job);
}

PORTABLE_KERNEL("std.MatMulInteger", "", .compute = plain_integer_compute);

#define DEFINE_DECODE_NIBBLES(name, Element)                                            \
  static void name(const weight_row *row, void *y) {                                    \
    for (int64_t block = 0, i = 0; block < row->blocks; block++) {                      \
      const int zero_point = block_zero_point(row, block);                              \
      const Element scale = ((const Element *)row->scales)[block];                      \
      for (; i < (block + 1) * row->block_size; i++)                                    \
        ((Element *)y)[i] = (Element)(od_nibble(row->nibbles, i) - zero_point) * scale; \
    }                                                                                   \
  }

DEFINE_DECODE_NIBBLES(decode_to_float32, float)
DEFINE_DECODE_NIBBLES(decode_to_float64, double)

static nbits_routines in_float32 = {.decode_nibbles = decode_to_float32};
static nbits_routines in_float64 = {.decode_nibbles = decode_to_float64};

PORTABLE_KERNEL("std.MatMulNBits", "T: {float16, bfloat16, float32}",
                .compute = matmul_nbits_compute, .user_data = &in_float32);
PORTABLE_KERNEL("std.MatMulNBits", "T: float64", .compute = matmul_nbits_compute,
                .user_data = &in_float64);

// A product with 4-bit weights that have one scale for each block.
#include <inttypes.h>
#include <opdock/sdk/narrow.h>

#include "rows.h"

enum { X, WEIGHTS, SCALES, ZERO_POINT = 8 };

static od_status check_blocks(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape x = od_node_input_shape(node, X);
  const int64_t block = od_node_int(node, "block"), k = x.rank < 0 ? 0 : x.dims[x.rank - 1];
  if (block % 2)
    return od_errorf(OD_INVALID_ARGUMENT, "block is %" PRId64 ", but must be even", block);
  if (k <= 0 || k % block == 0) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "k is %" PRId64 ", which is not a multiple of the block, %" PRId64, k, block);
}

typedef struct product {
  od_compute *call;
  const float *x;
} product;

// Each row of weights is expanded once, and then meets every row of x.
static void multiply_columns(void *user_data, int64_t begin, int64_t end, int64_t worker,
                             void *scratch) {
  (void)worker;
  const product *job = user_data;
  const od_tensor *const *inputs = job->call->inputs;
  const int64_t rows = count_before(inputs[X], -1), k = dim(inputs[X], -1);
  const int64_t n = dim(inputs[SCALES], -2), blocks = dim(inputs[SCALES], -1);
  float *weights = scratch;
  for (int64_t column = begin; column < end; column++) {
    const float *scales = load_row(inputs[SCALES], column * blocks, blocks, weights + k);
    for (int64_t block = 0, i = 0; block < blocks; block++) {
      for (const int64_t next = i + k / blocks; i < next; i++) {
        weights[i] =
            scales[block] * (float)(od_nibble(inputs[WEIGHTS]->data, column * k + i) - ZERO_POINT);
      }
    }
    for (int64_t row = 0; row < rows; row++) {
      const float y = dot(job->x + row * k, weights, k);
      store_row(job->call->outputs[0], row * n + column, 1, &y);
    }
  }
}

static od_status multiply(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *x = call->inputs[X];
  void *buffer = NULL;
  if (x->dtype != OD_FLOAT32)
    OD_TRY(od_compute_scratch(call, (uint64_t)x->count * sizeof(float), &buffer));
  product job = {call, load_row(x, 0, x->count, buffer)};
  return od_compute_parallel_for(call, dim(call->inputs[SCALES], -2), grain_for(x->count),
                                 (uint64_t)(2 * dim(x, -1) + 1) * sizeof(float), multiply_columns,
                                 &job);
}

// The weights are uint8, rather than uint4, because every framework can hold that.
OD_OP("MatMul4Bit",
      "(x: T[..., k], weights: uint8[n, k / 2], scales: T[n, k / block]; T: floating, block: int "
      ">= 2 = 32) -> (y: T[..., n])",
      .shape = check_blocks, .flags = OD_OP_BATCHABLE,
      .doc =
          "y = x times the transpose of w, where w = (nibble - 8) * scale. The low nibble of a "
          "byte is first.");
OD_KERNEL("MatMul4Bit", "cpu", LLM_DTYPES, OD_PRIORITY_DEFAULT, .compute = multiply,
          .flags = OD_KERNEL_CONCURRENT);

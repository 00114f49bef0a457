// The one form to which matrix products, Einsum and convolutions are all lowered.
#ifndef PLUGINS_CPU_COMMON_CONTRACTION_H_
#define PLUGINS_CPU_COMMON_CONTRACTION_H_

#include "opdock/sdk/loops.h"
#include "plugins/cpu/common/finish.h"
#include "plugins/cpu/common/weights.h"
#include "plugins/cpu/common/wide.h"

enum { OPERAND_A, OPERAND_B, OPERAND_C };

// A constant B in the order that the vectorised tiles read it.
typedef struct packed_matrices {
  packed_weight panels;
  int64_t source_stride;  // Between the matrices in the unpacked B.
  int64_t packed_stride;
} packed_matrices;

// C[batch, row, column] = the sum over depth of A[batch, row, depth] * B[batch, depth, column].
//
// Batch, row and depth are each a nest of strided loops. So a row of A can be a window of an image,
// and nothing needs gathering first. B has zero strides in `rows`, and C in `depth`.
typedef struct contraction {
  wide_type type;
  const void *a;
  const void *b;
  void *c;
  od_loops batch;
  od_loops rows;
  od_loops depth;
  int64_t columns;  // Contiguous in C.
  int64_t b_column_stride;
  const packed_matrices *packed_b;  // Or null. If it has panels, `b` is not read.
  // The epilogue, or null. Its output is the whole of C, and the rows of C start at multiples of
  // its channels.
  const finish *finish;
} contraction;

static inline bool contraction_is_packed(const contraction *product) {
  return product->packed_b && product->packed_b->panels.data;
}

// Starts with one position in every loop.
void contraction_init(contraction *product, wide_type type, const void *a, const void *b, void *c);

// Adds an axis of C outside its columns: to the rows if B does not move along it, else the batch.
void contraction_add_axis(contraction *product, int64_t size, int64_t a_stride, int64_t b_stride,
                          int64_t c_stride);

struct gemm_routines;

// Writes C, with the vectorised routines where they are given and pay off, else with plain loops.
od_status contract(od_compute *call, const struct gemm_routines *gemm, const contraction *product);

// Writes C, which has at least one row, with plain loops and no epilogue. A task may call it.
void contract_plainly(const contraction *product);

#endif  // PLUGINS_CPU_COMMON_CONTRACTION_H_

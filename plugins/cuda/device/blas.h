// Float32 matrix products through cuBLAS, which is large, and so is opened when first needed.
#ifndef PLUGINS_CUDA_DEVICE_BLAS_H_
#define PLUGINS_CUDA_DEVICE_BLAS_H_

#include "opdock/types.h"

typedef struct blas_library blas_library;

// Opens nothing yet. Null if memory runs out.
blas_library *blas_library_create(void);
void blas_library_destroy(blas_library *library);

// Whether cuBLAS can be used. The first call tries to open it. Thread-safe.
bool blas_library_open(blas_library *library);

// A stream's cuBLAS handle. It starts as all zeros.
typedef struct blas_handle {
  const blas_library *library;
  struct cublasContext *handle;
} blas_handle;

// Needs the stream's context to be current.
void blas_handle_destroy(blas_handle *blas);

// `count` products of dense row-major matrices, none of them empty. The results lie end to end.
typedef struct blas_products {
  const float *a;
  const float *b;
  float *output;
  bool transpose_a;
  bool transpose_b;
  int rows;
  int columns;
  int depth;
  int count;
  int64_t a_stride;
  int64_t b_stride;
} blas_products;

// For `compute`, with a library that is open.
od_status blas_multiply(const blas_library *library, od_stream *stream,
                        const blas_products *products);

#endif  // PLUGINS_CUDA_DEVICE_BLAS_H_

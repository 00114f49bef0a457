#include "plugins/cuda/device/blas.h"

#include <cublas_v2.h>

#include "plugins/cuda/device/stream.h"

#define BLAS_FUNCTIONS(X) \
  X(cublasCreate)         \
  X(cublasDestroy)        \
  X(cublasGetStatusName)  \
  X(cublasSetMathMode)    \
  X(cublasSetStream)      \
  X(cublasSgemm)          \
  X(cublasSgemmStridedBatched)

struct blas_library {
  BLAS_FUNCTIONS(LIBRARY_MEMBER)
  cublasMath_t math;
  pthread_mutex_t lock;
  bool was_tried;
  bool is_open;
};

blas_library *blas_library_create(void) {
  blas_library *library = calloc(1, sizeof *library);
  if (!library) return NULL;
  const char *tf32 = secure_getenv("OPDOCK_CUDA_TF32");
  library->math = tf32 && strcmp(tf32, "1") == 0 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
  pthread_mutex_init(&library->lock, NULL);
  return library;
}

void blas_library_destroy(blas_library *library) {
  if (library) pthread_mutex_destroy(&library->lock);
  free(library);
}

#define BLAS_SYMBOL(function) LIBRARY_SYMBOL(blas_library, function)
#define BLAS_FILE(major) "libcublas.so." LIBRARY_TEXT(major)

bool blas_library_open(blas_library *library) {
  static const char *const files[] = {BLAS_FILE(CUBLAS_VER_MAJOR),
                                      "/usr/local/cuda/lib64/" BLAS_FILE(CUBLAS_VER_MAJOR), NULL};
  static const library_symbol symbols[] = {BLAS_FUNCTIONS(BLAS_SYMBOL){NULL, 0}};
  static const library_def def = {"OPDOCK_CUBLAS", files, symbols};
  pthread_mutex_lock(&library->lock);
  if (!library->was_tried) {
    od_status status = library_open(&def, library);
    library->was_tried = true;
    library->is_open = !status;
    od_status_free(status);
  }
  const bool is_open = library->is_open;
  pthread_mutex_unlock(&library->lock);
  return is_open;
}

static od_status blas_status(const blas_library *library, const char *function,
                             cublasStatus_t result) {
  if (result == CUBLAS_STATUS_SUCCESS) return OD_OK;
  return od_errorf(result == CUBLAS_STATUS_ALLOC_FAILED ? OD_RESOURCE_EXHAUSTED : OD_INTERNAL,
                   "%s failed with %s", function, library->cublasGetStatusName(result));
}

#define BLAS_CALL(library, function, ...) \
  blas_status(library, #function, (library)->function(__VA_ARGS__))

void blas_handle_destroy(blas_handle *blas) {
  if (!blas->handle) return;
  // It may still name a framework's stream that has been destroyed since.
  (void)blas->library->cublasSetStream(blas->handle, NULL);
  (void)blas->library->cublasDestroy(blas->handle);
  blas->handle = NULL;
}

static od_status create_handle(const blas_library *library, cuda_stream *stream) {
  cublasHandle_t handle = NULL;
  OD_TRY(BLAS_CALL(library, cublasCreate, &handle));
  stream->blas = (blas_handle){library, handle};
  od_status status = BLAS_CALL(library, cublasSetMathMode, handle, library->math);
  if (status) blas_handle_destroy(&stream->blas);
  return status;
}

// cuBLAS is column-major, where a row-major matrix reads as its transpose; so the factors swap.
static od_status queue_products(const blas_library *library, cuda_stream *stream,
                                const blas_products *job) {
  static const float one = 1, zero = 0;
  if (!stream->blas.handle) OD_TRY(create_handle(library, stream));
  OD_TRY(BLAS_CALL(library, cublasSetStream, stream->blas.handle, stream_handle(stream)));
  const cublasOperation_t a_operation = job->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t b_operation = job->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int a_width = job->transpose_a ? job->rows : job->depth;
  const int b_width = job->transpose_b ? job->depth : job->columns;
  stream->blas_calls++;
  if (job->count == 1) {
    return BLAS_CALL(library, cublasSgemm, stream->blas.handle, b_operation, a_operation,
                     job->columns, job->rows, job->depth, &one, job->b, b_width, job->a, a_width,
                     &zero, job->output, job->columns);
  }
  return BLAS_CALL(library, cublasSgemmStridedBatched, stream->blas.handle, b_operation,
                   a_operation, job->columns, job->rows, job->depth, &one, job->b, b_width,
                   job->b_stride, job->a, a_width, job->a_stride, &zero, job->output, job->columns,
                   (long long)job->rows * job->columns, job->count);
}

od_status blas_multiply(const blas_library *library, od_stream *stream,
                        const blas_products *products) {
  cuda_stream *own = stream->handle;
  RETURN_IN_CONTEXT(own->device, queue_products(library, own, products));
}

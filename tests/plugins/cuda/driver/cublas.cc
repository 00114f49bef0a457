// The test driver's stand-in for cuBLAS: float32 products, queued on the handle's stream.
#include <cublas_v2.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/plugins/cuda/driver/controls.h"

struct cublasContext {
  CUcontext context;
  CUstream stream;
  cublasMath_t math;
};

namespace {

#define RETURN_IF_INJECTED()                               \
  if (const int injected = test_driver_injected(__func__)) \
  return static_cast<cublasStatus_t>(injected)

// A column-major matrix for each product of a batch.
struct Operand {
  const float *first;
  bool is_transposed;
  int64_t leading;
  int64_t stride;

  bool Holds(int rows, int columns) const {
    return leading >= std::max(1, is_transposed ? columns : rows);
  }
  float At(int64_t product, int64_t row, int64_t column) const {
    return first[product * stride +
                 (is_transposed ? row * leading + column : column * leading + row)];
  }
};

struct Products {
  int m, n, k, count;
  float alpha, beta;
  Operand a, b;
  float *c;
  int64_t c_leading, c_stride;
  bool uses_tf32;

  // TF32 keeps ten bits of a mantissa.
  float Input(float value) const {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (uses_tf32) bits &= ~0u << 13;
    memcpy(&value, &bits, sizeof bits);
    return value;
  }
};

void Multiply(const void *data) {
  const Products &job = *static_cast<const Products *>(data);
  const int64_t m = job.m;
  std::vector<float> a(m * job.k), sums(m);
  for (int product = 0; product < job.count; product++) {
    for (int l = 0; l < job.k; l++) {
      for (int i = 0; i < m; i++) a[l * m + i] = job.Input(job.a.At(product, i, l));
    }
    for (int j = 0; j < job.n; j++) {
      std::fill(sums.begin(), sums.end(), 0.0f);
      for (int l = 0; l < job.k; l++) {
        const float b = job.Input(job.b.At(product, l, j));
        for (int i = 0; i < m; i++) sums[i] += a[l * m + i] * b;
      }
      float *c = job.c + product * job.c_stride + j * job.c_leading;
      for (int i = 0; i < m; i++)
        c[i] = job.alpha * sums[i] + (job.beta == 0 ? 0 : job.beta * c[i]);
    }
  }
}

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  return cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : nullptr;
}

cublasStatus_t Queue(cublasHandle_t handle, Products job) {
  if (handle->context != CurrentContext()) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (std::min({job.m, job.n, job.k, job.count}) < 0 || !job.a.Holds(job.m, job.k) ||
      !job.b.Holds(job.k, job.n) || job.c_leading < std::max(1, job.m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  job.uses_tf32 = handle->math == CUBLAS_TF32_TENSOR_OP_MATH;
  const CUresult result = test_driver_enqueue(handle->stream, Multiply, &job, sizeof job);
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  RETURN_IF_INJECTED();
  if (!CurrentContext()) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext{CurrentContext(), nullptr, CUBLAS_DEFAULT_MATH};
  test_driver_count_handles(1);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (handle->context != CurrentContext()) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  test_driver_count_handles(-1);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  RETURN_IF_INJECTED();
  handle->stream = streamId;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  RETURN_IF_INJECTED();
  handle->math = mode;
  return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status) {
#define NAME_IF(name) \
  if (status == name) return #name
  NAME_IF(CUBLAS_STATUS_NOT_INITIALIZED);
  NAME_IF(CUBLAS_STATUS_ALLOC_FAILED);
  NAME_IF(CUBLAS_STATUS_INVALID_VALUE);
  NAME_IF(CUBLAS_STATUS_EXECUTION_FAILED);
  return "a status that the test driver does not give";
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const float *alpha, const float *A, int lda,
                                         long long strideA, const float *B, int ldb,
                                         long long strideB, const float *beta, float *C, int ldc,
                                         long long strideC, int batchCount) {
  RETURN_IF_INJECTED();
  const Operand a = {A, transa != CUBLAS_OP_N, lda, strideA};
  const Operand b = {B, transb != CUBLAS_OP_N, ldb, strideB};
  return Queue(handle, {m, n, k, batchCount, *alpha, *beta, a, b, C, ldc, strideC, false});
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta,
                           float *C, int ldc) {
  RETURN_IF_INJECTED();
  return cublasSgemmStridedBatched(handle, transa, transb, m, n, k, alpha, A, lda, 0, B, ldb, 0,
                                   beta, C, ldc, 0, 1);
}

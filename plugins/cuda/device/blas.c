#include "plugins/cuda/device/blas.h"

#include <cublasLt.h>

#include "opdock/plugin.h"
#include "plugins/cuda/device/stream.h"

// The header's inline functions that make a descriptor in place call those that end in _internal.
#define BLAS_FUNCTIONS(X)                  \
  X(cublasLtCreate)                        \
  X(cublasLtDestroy)                       \
  X(cublasLtGetStatusName)                 \
  X(cublasLtMatmul)                        \
  X(cublasLtMatmulAlgoGetHeuristic)        \
  X(cublasLtMatmulDescInit_internal)       \
  X(cublasLtMatmulDescSetAttribute)        \
  X(cublasLtMatmulPreferenceInit_internal) \
  X(cublasLtMatmulPreferenceSetAttribute)  \
  X(cublasLtMatrixLayoutInit_internal)     \
  X(cublasLtMatrixLayoutSetAttribute)

// What NVIDIA advises for Hopper and later. A call takes only as much as its algorithm needs.
enum { MOST_WORKSPACE_BYTES = 32 << 20 };

typedef enum verdict { UNTRIED, KEEPS_NAN, LOSES_NAN } verdict;

struct blas_library {
  BLAS_FUNCTIONS(LIBRARY_MEMBER)
  atomic_int references;
  bool uses_tf32;
  pthread_mutex_t lock;
  bool was_tried;
  od_status failure;
  _Atomic verdict relus[OD_DTYPE_END];
  char plugin_path[];
};

blas_library *blas_library_create(const char *plugin_path) {
  const size_t path_bytes = strlen(plugin_path) + 1;
  blas_library *library = calloc(1, sizeof *library + path_bytes);
  if (!library) return NULL;
  const char *tf32 = secure_getenv("OPDOCK_CUDA_TF32");
  library->uses_tf32 = tf32 && strcmp(tf32, "1") == 0;
  memcpy(library->plugin_path, plugin_path, path_bytes);
  pthread_mutex_init(&library->lock, NULL);
  return blas_library_retain(library);
}

blas_library *blas_library_retain(blas_library *library) {
  if (library) atomic_fetch_add(&library->references, 1);
  return library;
}

void blas_library_release(blas_library *library) {
  if (!library || atomic_fetch_sub(&library->references, 1) > 1) return;
  pthread_mutex_destroy(&library->lock);
  od_status_free(library->failure);
  free(library);
}

#define BLAS_SYMBOL(function) LIBRARY_SYMBOL(blas_library, function)
#define BLAS_FILE(major) "libcublasLt.so." LIBRARY_TEXT(major)
// Up to CUDA 12, each of pip's packages had its own folder.
#define BLAS_PACKAGE(major) "{cu" LIBRARY_TEXT(major) ",cublas}"

bool blas_library_open(blas_library *library) {
  static const library_symbol symbols[] = {BLAS_FUNCTIONS(BLAS_SYMBOL){NULL, 0}};
  static const library_def def = {"OPDOCK_CUBLAS", BLAS_FILE(CUBLAS_VER_MAJOR),
                                  BLAS_PACKAGE(CUBLAS_VER_MAJOR), symbols};
  pthread_mutex_lock(&library->lock);
  if (!library->was_tried) library->failure = library_open(&def, library->plugin_path, library);
  library->was_tried = true;
  pthread_mutex_unlock(&library->lock);
  return !library->failure;
}

od_status blas_library_require(blas_library *library) {
  if (blas_library_open(library)) return OD_OK;
  return od_errorf(OD_UNAVAILABLE, "no cuBLASLt: %s", od_status_message(library->failure));
}

static od_status blas_status(const blas_library *library, const char *function,
                             cublasStatus_t result) {
  if (result == CUBLAS_STATUS_SUCCESS) return OD_OK;
  od_code code = result == CUBLAS_STATUS_ALLOC_FAILED ? OD_RESOURCE_EXHAUSTED : OD_INTERNAL;
  if (result == CUBLAS_STATUS_NOT_SUPPORTED) code = OD_UNIMPLEMENTED;
  return od_errorf(code, "%s failed with %s", function, library->cublasLtGetStatusName(result));
}

#define BLAS_CALL(library, function, ...) \
  blas_status(library, #function, (library)->function(__VA_ARGS__))

// Sets an attribute of a descriptor to a value of this type.
#define BLAS_SET(library, kind, descriptor, attribute, type, value) \
  BLAS_CALL(library, kind##SetAttribute, descriptor, attribute, &(type){value}, sizeof(type))

void blas_handle_destroy(const blas_library *library, blas_handle handle) {
  if (handle) (void)library->cublasLtDestroy(handle);
}

static cudaDataType_t data_type_of(od_dtype dtype) {
  return dtype == OD_FLOAT32 ? CUDA_R_32F : (dtype == OD_FLOAT16 ? CUDA_R_16F : CUDA_R_16BF);
}

// cuBLASLt is column-major, where a row-major matrix reads as its transpose; so the factors swap.
typedef struct blas_call {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t b, a, output;
  cublasLtMatmulHeuristicResult_t algorithm;
} blas_call;

static od_status describe_matrices(const blas_library *library, const blas_products *job,
                                   int64_t rows, int64_t columns, bool is_transposed,
                                   int64_t stride, cublasLtMatrixLayout_t out) {
  const int64_t width = is_transposed ? rows : columns, height = is_transposed ? columns : rows;
  OD_TRY(BLAS_CALL(library, cublasLtMatrixLayoutInit_internal, out, sizeof *out,
                   data_type_of(job->dtype), (uint64_t)width, (uint64_t)height, width));
  if (job->count == 1) return OD_OK;
  OD_TRY(BLAS_SET(library, cublasLtMatrixLayout, out, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
                  job->count));
  return BLAS_SET(library, cublasLtMatrixLayout, out, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                  int64_t, stride);
}

static od_status describe_operation(const blas_library *library, const blas_products *job,
                                    cublasLtMatmulDesc_t out) {
  const bool uses_tf32 = library->uses_tf32 && job->dtype == OD_FLOAT32;
  const uint32_t epilogue =
      (job->bias ? CUBLASLT_EPILOGUE_BIAS : 0) | (job->applies_relu ? CUBLASLT_EPILOGUE_RELU : 0);
  OD_TRY(BLAS_CALL(library, cublasLtMatmulDescInit_internal, out, sizeof *out,
                   uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
  OD_TRY(BLAS_SET(library, cublasLtMatmulDesc, out, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
                  job->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N));
  OD_TRY(BLAS_SET(library, cublasLtMatmulDesc, out, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
                  job->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N));
  if (!epilogue) return OD_OK;
  OD_TRY(BLAS_SET(library, cublasLtMatmulDesc, out, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
                  epilogue));
  return BLAS_SET(library, cublasLtMatmulDesc, out, CUBLASLT_MATMUL_DESC_BIAS_POINTER, const void *,
                  job->bias);
}

static od_status describe_preference(const blas_library *library, const blas_products *job,
                                     uint64_t workspace_bytes, cublasLtMatmulPreference_t out) {
  const struct {
    cublasLtMatmulPreferenceAttributes_t attribute;
    const void *address;
  } operands[] = {
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, job->b},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, job->a},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, job->residual ? job->residual : job->output},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, job->output}};
  OD_TRY(BLAS_CALL(library, cublasLtMatmulPreferenceInit_internal, out, sizeof *out));
  for (size_t i = 0; i < sizeof operands / sizeof *operands; i++) {
    const uint32_t alignment =
        1U << __builtin_ctzll((uintptr_t)operands[i].address | ALLOCATION_ALIGNMENT);
    OD_TRY(BLAS_SET(library, cublasLtMatmulPreference, out, operands[i].attribute, uint32_t,
                    alignment));
  }
  // The other schemes round the parts of a split sum to the output's dtype.
  OD_TRY(BLAS_SET(library, cublasLtMatmulPreference, out,
                  CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  return BLAS_SET(library, cublasLtMatmulPreference, out, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                  uint64_t, workspace_bytes);
}

static od_status prepare(const blas_library *library, cuda_stream *stream, const blas_products *job,
                         uint64_t workspace_bytes, blas_call *out) {
  if (!stream->blas) {
    cublasLtHandle_t handle = NULL;
    OD_TRY(BLAS_CALL(library, cublasLtCreate, &handle));
    stream->blas = handle;
  }
  cublasLtMatmulPreferenceOpaque_t preference;
  OD_TRY(describe_operation(library, job, &out->operation));
  OD_TRY(describe_matrices(library, job, job->rows, job->depth, job->transpose_a, job->a_stride,
                           &out->a));
  OD_TRY(describe_matrices(library, job, job->depth, job->columns, job->transpose_b, job->b_stride,
                           &out->b));
  OD_TRY(describe_matrices(library, job, job->rows, job->columns, false, job->rows * job->columns,
                           &out->output));
  OD_TRY(describe_preference(library, job, workspace_bytes, &preference));
  int found = 0;
  OD_TRY(BLAS_CALL(library, cublasLtMatmulAlgoGetHeuristic, stream->blas, &out->operation, &out->b,
                   &out->a, &out->output, &out->output, &preference, 1, &out->algorithm, &found));
  return found ? OD_OK : od_errorf(OD_UNIMPLEMENTED, "cuBLASLt has no algorithm for the product");
}

static od_status queue(const blas_library *library, const cuda_stream *stream, CUstream native,
                       const blas_products *job, blas_call *prepared, od_span workspace) {
  const float alpha = 1, beta = job->residual ? 1 : 0;
  return BLAS_CALL(library, cublasLtMatmul, stream->blas, &prepared->operation, &alpha, job->b,
                   &prepared->b, job->a, &prepared->a, &beta,
                   job->residual ? job->residual : job->output, &prepared->output, job->output,
                   &prepared->output, &prepared->algorithm.algo,
                   device_pointer(span_address(workspace)), workspace.length, native);
}

static od_status multiply_in_context(const blas_library *library, od_compute *call,
                                     const blas_products *job) {
  cuda_stream *stream = call->stream->handle;
  blas_call prepared;
  od_span workspace = {0};
  OD_TRY(prepare(library, stream, job, MOST_WORKSPACE_BYTES, &prepared));
  if (prepared.algorithm.workspaceSize)
    OD_TRY(od_compute_workspace(call, prepared.algorithm.workspaceSize, &workspace));
  OD_TRY(queue(library, stream, stream_handle(stream), job, &prepared, workspace));
  stream->blas_calls++;
  return OD_OK;
}

od_status blas_multiply(const blas_library *library, od_compute *call,
                        const blas_products *products) {
  const cuda_stream *own = call->stream->handle;
  RETURN_IN_CONTEXT(own->device, multiply_in_context(library, call, products));
}

enum { TRIAL_SIDE = 128, TRIAL_BYTES = sizeof(float) * TRIAL_SIDE * TRIAL_SIDE };

// Bytes of all ones are NaN in each dtype. The ReLU of their product is either that or zero.
static od_status try_relu(const blas_library *library, cuda_stream *stream, od_dtype dtype,
                          CUstream *native, CUdeviceptr *memory, uint32_t *out_first_word) {
  const cuda_driver *driver = &stream->device->driver;
  OD_TRY(DRIVER_CALL(driver, cuStreamCreate, native, CU_STREAM_NON_BLOCKING));
  OD_TRY(DRIVER_CALL(driver, cuMemAlloc, memory, 2 * (size_t)TRIAL_BYTES));
  const void *nans = device_pointer(*memory);
  const blas_products job = {.dtype = dtype,
                             .a = nans,
                             .b = nans,
                             .bias = nans,
                             .output = device_pointer(*memory + TRIAL_BYTES),
                             .applies_relu = true,
                             .count = 1,
                             .rows = TRIAL_SIDE,
                             .columns = TRIAL_SIDE,
                             .depth = TRIAL_SIDE};
  blas_call prepared;
  OD_TRY(DRIVER_CALL(driver, cuMemsetD8Async, *memory, 0xff, TRIAL_BYTES, *native));
  OD_TRY(prepare(library, stream, &job, 0, &prepared));
  OD_TRY(queue(library, stream, *native, &job, &prepared, (od_span){0}));
  OD_TRY(DRIVER_CALL(driver, cuMemcpyDtoHAsync, out_first_word, *memory + TRIAL_BYTES,
                     sizeof *out_first_word, *native));
  return DRIVER_CALL(driver, cuStreamSynchronize, *native);
}

bool blas_relu_keeps_nan(blas_library *library, od_stream *stream, od_dtype dtype) {
  cuda_stream *own = stream->handle;
  const cuda_driver *driver = &own->device->driver;
  if (library->relus[dtype] == UNTRIED && !own->queue.is_capturing &&
      device_try_enter(own->device)) {
    CUstream native = NULL;
    CUdeviceptr memory = 0;
    uint32_t word = 0;
    od_status status = try_relu(library, own, dtype, &native, &memory, &word);
    if (status && native) (void)driver->cuStreamSynchronize(native);
    if (memory) (void)driver->cuMemFree(memory);
    if (native) (void)driver->cuStreamDestroy(native);
    // The top half of the word is an element, or the start of one. Infinity cannot come out.
    library->relus[dtype] = !status && (word >> 16 & 0x7fff) ? KEEPS_NAN : LOSES_NAN;
    od_status_free(device_leave(own->device, status));
  }
  return library->relus[dtype] == KEEPS_NAN;
}

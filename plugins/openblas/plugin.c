// Matrix products by OpenBLAS. It runs on threads of its own, which OPENBLAS_NUM_THREADS sets, and
// they outlive any context, so the plugin is never unmapped.
#include <cblas.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>

#include "opdock/sdk/matmul.h"

// Each call takes a buffer from a fixed pool, and OpenBLAS ends the process when there is none. A
// sequential build also needs USE_LOCKING for calls to overlap, and does not say whether it has
// that.
enum { MOST_CALLERS = 16 };

typedef struct caller_gate {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  int count;
  int waiting_forks;
} caller_gate;

#define OPEN_GATE \
  { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0 }

static caller_gate callers = OPEN_GATE;

static void enter_blas(void) {
  const int most = openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? 1 : MOST_CALLERS;
  pthread_mutex_lock(&callers.lock);
  while (callers.count >= most || callers.waiting_forks)
    pthread_cond_wait(&callers.changed, &callers.lock);
  callers.count++;
  pthread_mutex_unlock(&callers.lock);
}

static void leave_blas(void) {
  pthread_mutex_lock(&callers.lock);
  callers.count--;
  pthread_cond_broadcast(&callers.changed);
  pthread_mutex_unlock(&callers.lock);
}

// OpenBLAS stops its threads before a fork, which hangs a call that is using them. It registered
// that handler before this one, and so runs it afterwards.
static void before_fork(void) {
  pthread_mutex_lock(&callers.lock);
  callers.waiting_forks++;
  while (callers.count) pthread_cond_wait(&callers.changed, &callers.lock);
  pthread_mutex_unlock(&callers.lock);
}

static void after_fork_in_parent(void) {
  pthread_mutex_lock(&callers.lock);
  callers.waiting_forks--;
  pthread_cond_broadcast(&callers.changed);
  pthread_mutex_unlock(&callers.lock);
}

static void after_fork_in_child(void) {
  callers = (caller_gate)OPEN_GATE;
  // GNU OpenMP would wait for threads that only the parent has.
  if (openblas_get_parallel() == OPENBLAS_OPENMP) openblas_set_num_threads(1);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static od_status require_blas_size(int64_t size) {
  if (size <= INT_MAX) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED, "a matrix side of %" PRId64 " is too long for OpenBLAS", size);
}

// Declines a matrix that is already known to be too large, so that another kernel gets it.
static od_status matmul_create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  for (int64_t i = 0; i < node->input_count; i++) {
    const od_shape shape = od_node_input_shape(node, i);
    OD_TRY(require_blas_size(od_shape_dim(shape, shape.rank - 2)));
    OD_TRY(require_blas_size(od_shape_dim(shape, shape.rank - 1)));
  }
  od_matmul_attrs *attrs = malloc(sizeof *attrs);
  if (!attrs) return od_out_of_memory();
  *attrs = od_matmul_read_attrs(node);
  *out_kernel = attrs;
  return OD_OK;
}

// With a beta of zero, BLAS does not read the product's memory, so stale NaNs there do no harm.
static void multiply(od_dtype dtype, od_matmul_attrs attrs, const od_matmul *plan, const void *a,
                     const void *b, void *product) {
  const int m = (int)plan->rows, n = (int)plan->columns, k = (int)plan->depth;
  const enum CBLAS_TRANSPOSE a_order = attrs.transpose_a ? CblasTrans : CblasNoTrans;
  const enum CBLAS_TRANSPOSE b_order = attrs.transpose_b ? CblasTrans : CblasNoTrans;
  const int a_stride = attrs.transpose_a ? m : k;
  const int b_stride = attrs.transpose_b ? k : n;
  enter_blas();
  if (dtype == OD_FLOAT32) {
    cblas_sgemm(CblasRowMajor, a_order, b_order, m, n, k, 1, a, a_stride, b, b_stride, 0, product,
                n);
  } else {
    cblas_dgemm(CblasRowMajor, a_order, b_order, m, n, k, 1, a, a_stride, b, b_stride, 0, product,
                n);
  }
  leave_blas();
}

static od_status matmul_compute(void *kernel, od_compute *call) {
  const od_matmul_attrs attrs = *(const od_matmul_attrs *)kernel;
  const od_tensor *a = call->inputs[0];
  const od_tensor *b = call->inputs[1];
  od_tensor *product = call->outputs[0];
  od_matmul plan;
  od_matmul_plan(attrs, od_tensor_shape(a), od_tensor_shape(b), od_tensor_shape(product), &plan);
  if (plan.depth == 0) {  // BLAS would print a complaint about a stride of zero.
    memset(product->data, 0, od_tensor_bytes(product));
    return OD_OK;
  }
  OD_TRY(require_blas_size(plan.rows));
  OD_TRY(require_blas_size(plan.columns));
  OD_TRY(require_blas_size(plan.depth));
  const int64_t size = (int64_t)od_dtype_size(product->dtype);
  od_cursor batch;
  od_cursor_seek(&batch, &plan.batch, 0);
  for (int64_t i = 0; i < plan.batch.count; i++, od_cursor_advance(&batch, &plan.batch, 1)) {
    if (i > 0) OD_TRY(od_compute_check_cancelled(call));
    multiply(product->dtype, attrs, &plan, (const char *)a->data + batch.offsets[0] * size,
             (const char *)b->data + batch.offsets[1] * size,
             (char *)product->data + i * plan.rows * plan.columns * size);
  }
  return OD_OK;
}

#define BLAS_KERNEL(op)                                                          \
  OD_KERNEL(op, OD_DEVICE_CPU, "T: {float32, float64}", OD_PRIORITY_LIBRARY,     \
            .compute = matmul_compute, .create = matmul_create, .destroy = free, \
            .flags = OD_KERNEL_CONCURRENT)

BLAS_KERNEL("MatMul");
BLAS_KERNEL("BatchMatMulV2");

OD_PLUGIN_WITH_STATE("openblas", OD_RELEASE, NULL, NULL, OD_PLUGIN_STAYS_MAPPED);

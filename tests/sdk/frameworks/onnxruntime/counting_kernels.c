// A third party's Softmax and MatMul, in what release 1.0's headers offer. Each call adds its op to
// the file that COUNTING_KERNELS_LOG names.
#include <math.h>
#include <opdock/plugin.h>

static od_status note_call(const char *op) {
  const char *path = getenv("COUNTING_KERNELS_LOG");
  FILE *log = path ? fopen(path, "a") : NULL;
  if (!log) return OD_OK;
  const bool is_written = fprintf(log, "%s\n", op) > 0;
  return fclose(log) == 0 && is_written ? OD_OK : od_errorf(OD_DATA_LOSS, "cannot write %s", path);
}

static od_status softmax(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *logits = call->inputs[0];
  const int64_t width = logits->dims[logits->rank - 1];
  for (int64_t first = 0; first < logits->count; first += width) {
    const float *x = (const float *)logits->data + first;
    float *y = (float *)call->outputs[0]->data + first, largest = x[0], sum = 0;
    for (int64_t i = 1; i < width; i++) largest = fmaxf(largest, x[i]);
    for (int64_t i = 0; i < width; i++) sum += y[i] = expf(x[i] - largest);
    for (int64_t i = 0; i < width; i++) y[i] /= sum;
  }
  return note_call("Softmax");
}

static od_status create_matmul(void *user_data, od_node *node, void **out_kernel) {
  *out_kernel = user_data;
  const bool transposes = od_node_bool(node, "transpose_a") || od_node_bool(node, "transpose_b");
  return transposes ? od_errorf(OD_UNIMPLEMENTED, "it does not transpose") : OD_OK;
}

static od_status matmul(void *kernel, od_compute *call) {
  (void)kernel;
  const float *a = call->inputs[0]->data, *b = call->inputs[1]->data;
  const int64_t depth = call->inputs[1]->dims[0], columns = call->inputs[1]->dims[1];
  float *c = call->outputs[0]->data;
  for (int64_t row = 0; row < call->inputs[0]->dims[0]; row++, a += depth, c += columns) {
    memset(c, 0, (size_t)columns * sizeof *c);
    for (int64_t k = 0; k < depth; k++) {
      for (int64_t column = 0; column < columns; column++)
        c[column] += a[k] * b[k * columns + column];
    }
  }
  return note_call("MatMul");
}

OD_KERNEL("Softmax", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = softmax);
OD_KERNEL("MatMul", "cpu", "T: float32", OD_PRIORITY_DEFAULT, .compute = matmul,
          .create = create_matmul);
OD_PLUGIN("counting", "1.0.0");

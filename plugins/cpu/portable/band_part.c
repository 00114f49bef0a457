#include "opdock/sdk/dims.h"
#include "plugins/cpu/portable/items.h"

static void keep_band(void *user_data, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker, (void)scratch;
  const od_compute *call = user_data;
  const od_tensor *input = call->inputs[0];
  const int64_t rows = input->dims[input->rank - 2], columns = input->dims[input->rank - 1];
  const int64_t lower = od_tensor_int(call->inputs[1], 0),
                upper = od_tensor_int(call->inputs[2], 0);
  const int64_t size = (int64_t)od_dtype_size(input->dtype);
  for (int64_t line = begin; line < end; line++) {
    const int64_t row = line % rows;
    const int64_t first = lower < 0 || row < lower ? 0 : row - lower;
    const int64_t stop = upper < 0 || row + upper >= columns ? columns : row + upper + 1;
    char *target = (char *)call->outputs[0]->data + line * columns * size;
    memset(target, 0, (size_t)(columns * size));
    if (first >= stop) continue;
    memcpy(target + first * size, (const char *)input->data + (line * columns + first) * size,
           (size_t)((stop - first) * size));
  }
}

static od_status compute_band_part(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *input = call->inputs[0];
  const int64_t columns = input->dims[input->rank - 1];
  return od_compute_parallel_for(call, input->count / columns,
                                 grain_for_bytes(columns * (int64_t)od_dtype_size(input->dtype)), 0,
                                 keep_band, call);
}

OD_KERNEL("MatrixBandPart", OD_DEVICE_CPU, "T: {plain, string}", OD_PRIORITY_PORTABLE,
          .compute = compute_band_part, .flags = OD_KERNEL_CONCURRENT,
          .host_memory = "num_lower, num_upper");

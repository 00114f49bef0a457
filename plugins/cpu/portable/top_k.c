// TopKV2. The result is always sorted, which `sorted = false` allows too.
#include "opdock/sdk/elements.h"
#include "plugins/cpu/portable/items.h"
#include "plugins/cpu/portable/ranking.h"

static void rank_rows(void *user_data, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker;
  const od_compute *call = user_data;
  const od_tensor *input = call->inputs[0];
  const int64_t length = input->dims[input->rank - 1], k = call->outputs[0]->dims[input->rank - 1];
  const int64_t size = (int64_t)od_dtype_size(input->dtype);
  ranked_value *best = scratch;
  for (int64_t row = begin; row < end; row++) {
    rank_largest(input, row * length, length, k, best);
    for (int64_t i = 0; i < k; i++) {
      copy_item((char *)call->outputs[0]->data + (row * k + i) * size,
                (const char *)input->data + (row * length + best[i].position) * size, size);
      od_tensor_set_int(call->outputs[1], row * k + i, best[i].position);
    }
  }
}

static od_status compute_top_k(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *input = call->inputs[0];
  const int64_t length = input->dims[input->rank - 1], k = call->outputs[0]->dims[input->rank - 1];
  return od_compute_parallel_for(call, input->count / length, grain_for_bytes(8 * length),
                                 (uint64_t)k * sizeof(ranked_value), rank_rows, call);
}

OD_KERNEL("TopKV2", OD_DEVICE_CPU, "T: real", OD_PRIORITY_PORTABLE, .compute = compute_top_k,
          .flags = OD_KERNEL_CONCURRENT, .host_memory = "k");

// The plain kernel of RotaryEmbedding.
#include <inttypes.h>

#include "opdock/sdk/dims.h"
#include "plugins/cpu/common/wide.h"

enum { INPUT_COS = 1, INPUT_SIN, INPUT_POSITIONS };

typedef struct rotary_kernel {
  bool is_interleaved;
  int64_t heads;  // Of an x of rank 3.
} rotary_kernel;

static od_status rotary_create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const rotary_kernel kernel = {od_node_bool(node, "interleaved"), od_node_int(node, "num_heads")};
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// Pair i is the elements i * step and i * step + gap.
#define DEFINE_ROTATE(name, Element)                                                    \
  static void name(void *head, const void *cos_row, const void *sin_row, int64_t pairs, \
                   int64_t step, int64_t gap) {                                         \
    Element *x = head;                                                                  \
    const Element *cosines = cos_row, *sines = sin_row;                                 \
    for (int64_t i = 0; i < pairs; i++) {                                               \
      const Element first = x[i * step], second = x[i * step + gap];                    \
      x[i * step] = cosines[i] * first - sines[i] * second;                             \
      x[i * step + gap] = sines[i] * first + cosines[i] * second;                       \
    }                                                                                   \
  }

DEFINE_ROTATE(rotate_float32, float)
DEFINE_ROTATE(rotate_float64, double)

typedef struct rotary_job {
  const rotary_kernel *kernel;
  const od_compute *call;
  int64_t heads, tokens, head_size, pairs;
} rotary_job;

// The row of the caches for a head, which is counted in the order of memory.
static int64_t cache_row(const rotary_job *job, int64_t head) {
  const od_tensor *positions = job->call->inputs[INPUT_POSITIONS];
  const int64_t *dims = (positions ? positions : job->call->inputs[INPUT_COS])->dims;
  const int64_t batch = head / (job->heads * job->tokens);
  const int64_t token = (job->call->inputs[0]->rank == 3 ? head / job->heads : head) % job->tokens;
  const int64_t index = batch % dims[0] * dims[1] + token % dims[1];
  return positions ? od_tensor_int(positions, index) : index;
}

static void rotary_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const rotary_job *job = context;
  const od_tensor *const *inputs = job->call->inputs;
  const od_dtype dtype = inputs[0]->dtype;
  const int64_t size = (int64_t)od_dtype_size(dtype), wide = wide_size(wide_type_of(dtype));
  const int64_t pairs = job->pairs, head_bytes = job->head_size * size;
  const bool is_interleaved = job->kernel->is_interleaved;
  void *cosines = mutable_element_at(scratch, job->head_size, wide);
  void *sines = mutable_element_at(cosines, pairs, wide);
  for (int64_t head = begin; head < end; head++) {
    const int64_t first = cache_row(job, head) * pairs;
    widen(dtype, element_at(inputs[0]->data, head, head_bytes), scratch, job->head_size);
    widen(dtype, element_at(inputs[INPUT_COS]->data, first, size), cosines, pairs);
    widen(dtype, element_at(inputs[INPUT_SIN]->data, first, size), sines, pairs);
    (dtype == OD_FLOAT64 ? rotate_float64 : rotate_float32)(
        scratch, cosines, sines, pairs, is_interleaved ? 2 : 1, is_interleaved ? 1 : pairs);
    narrow(dtype, scratch, mutable_element_at(job->call->outputs[0]->data, head, head_bytes),
           job->head_size);
  }
}

static od_status rotary_compute(void *kernel, od_compute *call) {
  const od_tensor *x = call->inputs[0], *cache = call->inputs[INPUT_COS];
  const od_tensor *positions = call->inputs[INPUT_POSITIONS];
  for (int64_t i = 0; positions && i < positions->count; i++) {
    const int64_t position = od_tensor_int(positions, i);
    if (position >= 0 && position < cache->dims[0]) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "the position %" PRId64 " is not in [0, %" PRId64 ")",
                     position, cache->dims[0]);
  }
  rotary_job job = {kernel,
                    call,
                    x->dims[1],
                    x->dims[x->rank - 2],
                    x->dims[x->rank - 1],
                    cache->dims[cache->rank - 1]};
  if (x->rank == 3) {
    job.heads = job.kernel->heads;
    job.head_size /= job.heads;
  }
  return parallel_items(call, x->count / job.head_size, 4 * (double)job.head_size,
                        2 * job.head_size * wide_size(wide_type_of(x->dtype)), rotary_items, &job);
}

PORTABLE_KERNEL("std.RotaryEmbedding", "T: floating", .compute = rotary_compute,
                .create = rotary_create, .destroy = free, .in_place = "x");

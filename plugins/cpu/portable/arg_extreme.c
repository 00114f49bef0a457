// ArgMax and ArgMin. The first of equal values wins, and a NaN never does.
#include <math.h>

#include "opdock/sdk/elements.h"
#include "opdock/sdk/half.h"
#include "plugins/cpu/portable/items.h"
#include "plugins/cpu/portable/lanes.h"

typedef int64_t (*search_fn)(const void *lane, int64_t length, int64_t stride, bool largest);

#define DEFINE_SEARCH(name, stored_type, type, load, lowest, highest)                   \
  static int64_t name(const void *lane, int64_t length, int64_t stride, bool largest) { \
    type best = largest ? lowest : highest;                                             \
    int64_t position = 0;                                                               \
    for (int64_t i = 0; i < length; i++) {                                              \
      const type value = load(((const stored_type *)lane)[i * stride]);                 \
      if (largest ? value > best : value < best) {                                      \
        best = value;                                                                   \
        position = i;                                                                   \
      }                                                                                 \
    }                                                                                   \
    return position;                                                                    \
  }

DEFINE_SEARCH(search_bool, uint8_t, int, (bool), 0, 1)
DEFINE_SEARCH(search_int8, int8_t, int8_t, , INT8_MIN, INT8_MAX)
DEFINE_SEARCH(search_int16, int16_t, int16_t, , INT16_MIN, INT16_MAX)
DEFINE_SEARCH(search_int32, int32_t, int32_t, , INT32_MIN, INT32_MAX)
DEFINE_SEARCH(search_int64, int64_t, int64_t, , INT64_MIN, INT64_MAX)
DEFINE_SEARCH(search_uint8, uint8_t, uint8_t, , 0, UINT8_MAX)
DEFINE_SEARCH(search_uint16, uint16_t, uint16_t, , 0, UINT16_MAX)
DEFINE_SEARCH(search_uint32, uint32_t, uint32_t, , 0, UINT32_MAX)
DEFINE_SEARCH(search_uint64, uint64_t, uint64_t, , 0, UINT64_MAX)
DEFINE_SEARCH(search_float16, uint16_t, float, od_float16_to_float, -INFINITY, INFINITY)
DEFINE_SEARCH(search_bfloat16, uint16_t, float, od_bfloat16_to_float, -INFINITY, INFINITY)
DEFINE_SEARCH(search_float32, float, float, , -INFINITY, INFINITY)
DEFINE_SEARCH(search_float64, double, double, , -INFINITY, INFINITY)

static const search_fn searches[OD_DTYPE_END] = {
    [OD_BOOL] = search_bool,       [OD_INT8] = search_int8,         [OD_INT16] = search_int16,
    [OD_INT32] = search_int32,     [OD_INT64] = search_int64,       [OD_UINT8] = search_uint8,
    [OD_UINT16] = search_uint16,   [OD_UINT32] = search_uint32,     [OD_UINT64] = search_uint64,
    [OD_FLOAT16] = search_float16, [OD_BFLOAT16] = search_bfloat16, [OD_FLOAT32] = search_float32,
    [OD_FLOAT64] = search_float64};

typedef struct search_job {
  const od_tensor *input;
  od_tensor *output;
  axis_lanes lanes;
  bool largest;
} search_job;

static void search_lanes(void *user_data, int64_t begin, int64_t end, int64_t worker,
                         void *scratch) {
  (void)worker, (void)scratch;
  const search_job *job = user_data;
  const search_fn search = searches[job->input->dtype];
  const int64_t size = (int64_t)od_dtype_size(job->input->dtype);
  for (int64_t lane = begin; lane < end; lane++) {
    const char *first = (const char *)job->input->data + lane_start(job->lanes, lane) * size;
    od_tensor_set_int(job->output, lane,
                      search(first, job->lanes.length, job->lanes.inner, job->largest));
  }
}

static od_status find_extremes(od_compute *call, bool largest) {
  search_job job = {call->inputs[0], call->outputs[0], lanes_of_call(call), largest};
  return od_compute_parallel_for(call, job.lanes.count, grain_for_bytes(4 * job.lanes.length), 0,
                                 search_lanes, &job);
}

static od_status compute_arg_max(void *kernel, od_compute *call) {
  (void)kernel;
  return find_extremes(call, true);
}

OD_KERNEL("ArgMax", OD_DEVICE_CPU, "T: {real, bool}", OD_PRIORITY_PORTABLE,
          .compute = compute_arg_max, .flags = OD_KERNEL_CONCURRENT, .host_memory = "dimension");

static od_status compute_arg_min(void *kernel, od_compute *call) {
  (void)kernel;
  return find_extremes(call, false);
}

OD_KERNEL("ArgMin", OD_DEVICE_CPU, "T: {real, bool}", OD_PRIORITY_PORTABLE,
          .compute = compute_arg_min, .flags = OD_KERNEL_CONCURRENT, .host_memory = "dimension");

// Cumsum. Each partial sum is rounded to the dtype, and integers wrap round, as in TensorFlow.
#include "opdock/sdk/half.h"
#include "opdock/sdk/state.h"
#include "plugins/cpu/portable/items.h"
#include "plugins/cpu/portable/lanes.h"

typedef struct scan_order {
  bool exclusive;
  bool reverse;
} scan_order;

// Neighbouring lanes are summed together, so that memory is read in runs.
enum { MAX_WIDTH = 64 };

// Sums `width` neighbouring lanes, whose elements are `step` apart, starting at element `first`.
typedef void (*scan_fn)(void *output, const void *input, int64_t first, int64_t step,
                        int64_t length, int64_t width, bool exclusive);

#define DEFINE_SCAN(name, type, add)                                                             \
  static void name(void *output, const void *input, int64_t first, int64_t step, int64_t length, \
                   int64_t width, bool exclusive) {                                              \
    type sums[MAX_WIDTH] = {0};                                                                  \
    for (int64_t i = 0; i < length; i++, first += step) {                                        \
      for (int64_t lane = 0; lane < width; lane++) {                                             \
        const type before = sums[lane];                                                          \
        sums[lane] = (type)add(before, ((const type *)input)[first + lane]);                     \
        ((type *)output)[first + lane] = exclusive ? before : sums[lane];                        \
      }                                                                                          \
    }                                                                                            \
  }

#define ADD(a, b) ((a) + (b))

static uint16_t add_float16(uint16_t a, uint16_t b) {
  return od_float16_from_float(od_float16_to_float(a) + od_float16_to_float(b));
}

static uint16_t add_bfloat16(uint16_t a, uint16_t b) {
  return od_bfloat16_from_float(od_bfloat16_to_float(a) + od_bfloat16_to_float(b));
}

DEFINE_SCAN(scan_8_bits, uint8_t, ADD)
DEFINE_SCAN(scan_16_bits, uint16_t, ADD)
DEFINE_SCAN(scan_32_bits, uint32_t, ADD)
DEFINE_SCAN(scan_64_bits, uint64_t, ADD)
DEFINE_SCAN(scan_float16, uint16_t, add_float16)
DEFINE_SCAN(scan_bfloat16, uint16_t, add_bfloat16)
DEFINE_SCAN(scan_float32, float, ADD)
DEFINE_SCAN(scan_float64, double, ADD)

static const scan_fn scans[OD_DTYPE_END] = {
    [OD_INT8] = scan_8_bits,       [OD_UINT8] = scan_8_bits,    [OD_INT16] = scan_16_bits,
    [OD_UINT16] = scan_16_bits,    [OD_INT32] = scan_32_bits,   [OD_UINT32] = scan_32_bits,
    [OD_INT64] = scan_64_bits,     [OD_UINT64] = scan_64_bits,  [OD_FLOAT16] = scan_float16,
    [OD_BFLOAT16] = scan_bfloat16, [OD_FLOAT32] = scan_float32, [OD_FLOAT64] = scan_float64};

typedef struct scan_job {
  const od_tensor *input;
  od_tensor *output;
  axis_lanes lanes;
  scan_order order;
} scan_job;

static void scan_lanes(void *user_data, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker, (void)scratch;
  const scan_job *job = user_data;
  const axis_lanes lanes = job->lanes;
  const int64_t start = job->order.reverse ? (lanes.length - 1) * lanes.inner : 0;
  for (int64_t lane = begin, width; lane < end; lane += width) {
    width = lanes.inner - lane % lanes.inner;
    if (width > end - lane) width = end - lane;
    if (width > MAX_WIDTH) width = MAX_WIDTH;
    scans[job->input->dtype](job->output->data, job->input->data, lane_start(lanes, lane) + start,
                             job->order.reverse ? -lanes.inner : lanes.inner, lanes.length, width,
                             job->order.exclusive);
  }
}

static od_status compute_cumsum(void *kernel, od_compute *call) {
  scan_job job = {call->inputs[0], call->outputs[0], lanes_of_call(call), *(scan_order *)kernel};
  const int64_t width = job.lanes.inner < MAX_WIDTH ? job.lanes.inner : MAX_WIDTH;
  return od_compute_parallel_for(call, job.lanes.count,
                                 width * grain_for_bytes(4 * width * job.lanes.length), 0,
                                 scan_lanes, &job);
}

static od_status create_cumsum(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const scan_order order = {od_node_bool(node, "exclusive"), od_node_bool(node, "reverse")};
  return od_kernel_from_state(&order, sizeof order, out_kernel);
}

OD_KERNEL("Cumsum", OD_DEVICE_CPU, "T: real", OD_PRIORITY_PORTABLE, .compute = compute_cumsum,
          .create = create_cumsum, .destroy = free, .flags = OD_KERNEL_CONCURRENT,
          .host_memory = "axis");

// An op with shapes in its signature, a mutable and an optional input, and packed weights.
#include "opdock/sdk/cases.h"
#include "opdock/sdk/narrow.h"
#include "tests/sdk/conformance/fault.h"

// total[i] += steps[i] * scale + bias[i / 2]
static od_status accumulate(void *is_reference, od_compute *call) {
  float *total = call->inputs[0]->data;
  const float scale = *(const float *)call->inputs[2]->data;
  const od_tensor *bias = opaque(call->inputs[3]);
  int64_t count = call->inputs[0]->count;
  if (!is_reference && HAS("leaves_last_unchanged") && count) count--;
  for (int64_t i = 0; i < count; i++) {
    const int64_t at = !is_reference && HAS("swaps_nibbles") ? i ^ 1 : i;
    total[i] += (float)od_int4_from_nibble(od_nibble(call->inputs[1]->data, at)) * scale;
    if (!bias && (is_reference || !HAS("assumes_optional"))) continue;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the mistake is meant.
    total[i] += ((const float *)bias->data)[i / 2];
  }
  if (!is_reference && HAS("writes_past_mutable")) *(float *)opaque(total + count) = 1;
  return OD_OK;
}

static char reference_mark;

OD_OP("Accumulate",
      "(total: mut float32[2 * n], steps: S[2 * n], scale: float32[], bias: optional "
      "float32[n]; S: type) -> ()",
      .doc = "");
OD_KERNEL("Accumulate", "cpu", "S: int4", OD_PRIORITY_DEFAULT, .compute = accumulate,
          .flags = OD_KERNEL_CONCURRENT);
OD_REFERENCE("Accumulate", "S: int4", .compute = accumulate, .user_data = &reference_mark);
OD_PLUGIN("arguments", "1");

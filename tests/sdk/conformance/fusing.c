// y = factor × x, which takes in a Neg after it.
#include "opdock/fusion.h"
#include "opdock/sdk/state.h"
#include "tests/sdk/conformance/fault.h"

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const float factor = (float)od_node_float(node, "factor");
  return od_kernel_from_state(&factor, sizeof factor, out_kernel);
}

static od_status compute(void *factor, od_compute *call) {
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) y[i] = *(float *)factor * x[i];
  return OD_OK;
}

static od_status fuse(void *user_data, od_fusion *fusion) {
  (void)user_data;
  const od_tensor_id scaled = od_fusion_output(fusion, fusion->anchor, 0);
  if (od_fusion_reader_count(fusion, scaled) != 1 && !HAS("omits_output")) return OD_OK;
  od_node *next = HAS("fuse_crashes") ? opaque(NULL) : od_fusion_reader(fusion, scaled, 0);
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the mistake is meant.
  if ((!next && !HAS("fuse_crashes")) || strcmp(next->op, "Neg") != 0) return OD_OK;
  const od_tensor_id x = od_fusion_input(fusion, fusion->anchor, 0);
  const od_tensor_id y = od_fusion_output(fusion, next, 0);
  const float factor =
      HAS("group_ignores_attribute") ? -1 : -(float)od_node_float(fusion->anchor, "factor");
  od_group group = {.struct_size = sizeof group,
                    .nodes = (od_node *[]){fusion->anchor, next},
                    .node_count = 2,
                    .inputs = &x,
                    .input_count = 1,
                    .outputs = &y,
                    .output_count = 1,
                    .compute = compute,
                    .destroy = free};
  OD_TRY(od_kernel_from_state(&factor, sizeof factor, &group.kernel));
  return od_fusion_claim(fusion, &group);
}

OD_OP("Scale", "(x: float32; factor: float = 2) -> (y: float32)",
      .shape = od_shape_like_first_input);
OD_KERNEL("Scale", "cpu", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free, .fuse = fuse);
OD_PLUGIN("fusing", "1.0.0");

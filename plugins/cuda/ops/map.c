#include "plugins/cuda/ops/map.h"

#include "opdock/sdk/broadcast.h"

static uint64_t pack_width(int count, const od_tensor *const *inputs, const od_tensor *output) {
  uint64_t widest = od_dtype_size(output->dtype);
  for (int i = 0; i < count; i++) {
    if (od_dtype_size(inputs[i]->dtype) > widest) widest = od_dtype_size(inputs[i]->dtype);
  }
  return PACK_BYTES >> log2_up((int64_t)widest);
}

od_status map_launch(const map_function *map, od_compute *call, int count,
                     const od_tensor *const *inputs, const od_shape *shapes) {
  const od_tensor *output = call->outputs[0];
  if (output->count == 0) return OD_OK;
  od_loops loops;
  od_broadcast_plan(shapes, (int)min_int(count, NEST_OPERANDS), od_tensor_shape(output), &loops);
  map_args args = {.output = address_of(map->function, output), .alpha = map->alpha};
  OD_TRY(nest_from_loops(&loops, &args.positions));
  if (map->fault)
    args.fault = (fault_target){map->function.cuda->fault_word(call->stream), map->fault};

  // A pack must not cross the end of a row, and must be aligned in every operand that steps.
  const uint64_t width = pack_width(count, inputs, output);
  bool has_packs = (loops.rank == 1 || (uint64_t)od_loops_inner_size(&loops) % width == 0) &&
                   is_aligned(args.output, width * od_dtype_size(output->dtype));
  for (int i = 0; i < count; i++) {
    args.inputs[i] = address_of(map->function, inputs[i]);
    if (od_loops_inner_stride(&loops, (int)min_int(i, NEST_OPERANDS - 1)) == 0) continue;
    has_packs &= is_aligned(args.inputs[i], width * od_dtype_size(inputs[i]->dtype));
  }
  args.packs = has_packs ? args.positions.count / (uint32_t)width : 0;
  return launch_threads(map->function, call, output->count - (int64_t)(args.packs * (width - 1)),
                        &args);
}

#version 450
// The gather of gpu_gather_plan. STORED is the dtype of the indices.
#include "common.glsl"

layout(binding = 1) readonly buffer Params { uint params[]; };
layout(binding = 2) readonly buffer Indices { uint indices[]; };
layout(binding = 3) buffer Fault { uint fault; };

layout(push_constant) uniform Gather {
  uint count, outer, limit, picks, inner, depth, fault;
  uint dims[16];
} gather;

void main() {
  const uint i = invocation_index();
  if (i >= gather.count) return;
  const uint slice = i / gather.inner, row = slice / gather.picks;
  const uint pick = row / gather.outer * gather.picks + slice % gather.picks;
  uint position = 0;
  bool is_inside = true;
  for (uint axis = 0; axis < gather.depth; axis++) {
    const uvec2 index = LOAD(indices, STORED, pick * gather.depth + axis);
    is_inside = is_inside && index.y == 0 && index.x < gather.dims[axis];
    position = position * gather.dims[axis] + index.x;
  }
  uvec2 value = uvec2(0);
  if (is_inside) {
    const uint source = (row * gather.limit + position) * gather.inner + i % gather.inner;
    value = LOAD(params, OUTPUT, source);
  } else if (gather.fault != 0) {
    atomicCompSwap(fault, 0u, gather.fault);
  }
  store(i, value);
}

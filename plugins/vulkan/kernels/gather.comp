#version 450
// The gather of opdock/sdk/gather.h. INPUT is the dtype of the indices.
#include "common.glsl"

layout(binding = 1) readonly buffer Params { uint params[]; };
layout(binding = 2) readonly buffer Indices { uint indices[]; };
layout(binding = 3) buffer Fault { uint fault; };

layout(push_constant) uniform Gather {
  uint count;
  uint outer;
  uint limit;
  uint picks;
  uint inner;
  uint fault;
} gather;

void main() {
  const uint i = invocation_index();
  if (i >= gather.count) return;
  const uint slice = i / gather.inner, row = slice / gather.picks;
  const uint pick = row / gather.outer * gather.picks + slice % gather.picks;
  const uvec2 index = LOAD(indices, INPUT, pick);
  uvec2 value = uvec2(0);
  if (index.y == 0 && index.x < gather.limit) {
    const uint source = (row * gather.limit + index.x) * gather.inner + i % gather.inner;
    value = LOAD(params, OUTPUT, source);
  } else {
    atomicCompSwap(fault, 0u, gather.fault);
  }
  store(i, value);
}

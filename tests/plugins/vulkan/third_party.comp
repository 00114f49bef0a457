#version 450
// y = scale * x ^ EXPONENT, and a fault for a negative x.
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint EXPONENT = 1;

layout(binding = 0) readonly buffer X { float xs[]; };
layout(binding = 1) writeonly buffer Y { float ys[]; };
layout(binding = 2) buffer Fault { uint fault_word; };

layout(push_constant) uniform Arguments {
  uint count;
  uint fault;
  float scale;
};

void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i >= count) return;
  if (xs[i] < 0) atomicCompSwap(fault_word, 0u, fault);
  float y = scale;
  for (uint n = 0; n < EXPONENT; n++) y *= xs[i];
  ys[i] = y;
}

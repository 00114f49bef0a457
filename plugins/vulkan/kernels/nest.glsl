// A loop nest of VARIANT axes over three operands. Mirrors nest_constants in ops/nest.h.

layout(push_constant) uniform Nest {
  uvec4 axes[NEST_AXES];  // Innermost first: the three strides, which wrap, and the size.
  uvec3 firsts;
  uint first_position;
  uint count;
  uint fault;
  float alpha;
  float beta;
} nest;

// Each operand's element at a position among the axes from `first_axis` outwards.
uvec3 nest_offsets(uint position, uint first_axis) {
  uvec3 offsets = nest.firsts;
  [[unroll]] for (uint axis = 0; axis < NEST_AXES; axis++) {
    if (axis >= first_axis && axis < VARIANT) {
      const uint outer = axis + 1 == VARIANT ? 0 : position / nest.axes[axis].w;
      offsets += (position - outer * nest.axes[axis].w) * nest.axes[axis].xyz;
      position = outer;
    }
  }
  return offsets;
}

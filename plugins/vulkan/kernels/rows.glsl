// For shaders in which some lanes of a work group share each row of floats.
#include "lanes.glsl"

OPERAND(xs, 1);

layout(push_constant) uniform Rows {
  uint count, len, lanes, flags;
  float epsilon;
} rows;

uint own_lane() { return gl_LocalInvocationID.x % rows.lanes; }

uint own_row() {
  return group_index() * (GROUP_SIZE / rows.lanes) + gl_LocalInvocationID.x / rows.lanes;
}

uint own_length() { return own_row() < rows.count ? rows.len : 0; }

// Loops over this lane's units of its row.
#define EACH_UNIT(column) \
  (uint column = own_lane() * UNIT; column < own_length(); column += rows.lanes * UNIT)

vec4 row_at(uint column) {
  const uint index = own_row() * rows.len + column;
  return LOAD_FLOATS(xs, STORED, index);
}

void store_in_row(uint column, vec4 values) {
  store_unit(own_row() * rows.len + column, floatBitsToUint(values));
}

// Combines the lanes' units. The whole group must call this.
float across_row(uint operation, vec4 unit) {
  uvec3 total = uvec3(from_float(unit.x), 0);
  for (uint i = 1; i < UNIT; i++) total = combine(operation, total, uvec3(from_float(unit[i]), 0));
  return as_float(combine_lanes(operation, total, own_lane(), rows.lanes, 1).xy);
}

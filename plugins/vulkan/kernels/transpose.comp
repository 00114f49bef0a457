#version 450
// A strided copy whose target is contiguous along axis 0 and whose source is along axis 1. Each
// group turns one tile round in shared memory, so that both its reads and its writes coalesce.
#include "common.glsl"
#include "nest.glsl"

layout(binding = 1) readonly buffer Source { uint source[]; };

// The extra column puts the elements of a column in different banks.
shared uint low_words[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
shared uint high_words[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];

void main() {
  const uvec2 size = uvec2(nest.axes[0].w, nest.axes[1].w);
  const uvec2 tiles = (size + TRANSPOSE_TILE - 1) / TRANSPOSE_TILE;
  const uint group = group_index(), matrix = group / (tiles.x * tiles.y);
  if (matrix >= nest.count / (size.x * size.y)) return;
  const uvec3 first = nest_offsets(matrix, 2);
  const uvec2 corner = uvec2(group % tiles.x, group / tiles.x % tiles.y) * TRANSPOSE_TILE;
  const uint lane = gl_LocalInvocationID.x % TRANSPOSE_TILE;
  const uint first_line = gl_LocalInvocationID.x / TRANSPOSE_TILE;
  for (uint line = first_line; line < TRANSPOSE_TILE; line += GROUP_SIZE / TRANSPOSE_TILE) {
    const uvec2 at = corner + uvec2(line, lane);
    if (all(lessThan(at, size))) {
      const uint index = first.x + at.x * nest.axes[0].x + at.y;
      const uvec2 value = LOAD(source, STORED, index);
      low_words[line][lane] = value.x;
      if (INPUT == DTYPE_INT64) high_words[line][lane] = value.y;
    }
  }
  barrier();
  for (uint line = first_line; line < TRANSPOSE_TILE; line += GROUP_SIZE / TRANSPOSE_TILE) {
    const uvec2 at = corner + uvec2(lane, line);
    if (all(lessThan(at, size))) {
      store(first.y + at.y * nest.axes[1].y + at.x,
            uvec2(low_words[lane][line], INPUT == DTYPE_INT64 ? high_words[lane][line] : 0));
    }
  }
}

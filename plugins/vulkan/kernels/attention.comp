#version 450
// Attention, by gpu_attention_plan, over the keys that one pass takes. The scores exist only one
// tile at a time. Each row keeps its largest score so far, and the sums that were weighed against a
// smaller one are scaled down when it rises. An invocation makes four rows of four columns.
#include "common.glsl"
#include "blocks.glsl"
#include "functions.glsl"

MATRIX(queries, 1)
MATRIX(keys, 2)
MATRIX(values, 3)
layout(binding = 4) readonly buffer Mask { uint mask[]; };
layout(binding = 5) readonly buffer Bias { uint biases[]; };
layout(binding = 6) buffer LogSumExp { float log_sum_exp[]; };
layout(binding = 7) buffer States { vec4 states[]; };  // Between passes.

struct HeadStrides {
  uint batch, head, token;
};

struct ScoreStrides {
  uint batch, head, query, key;
};

layout(push_constant) uniform Plan {
  uint batch, groups, group_size, queries, keys, depth, value_depth;
  float scale, softcap, mask_value;
  HeadStrides query, key, value, result;
  ScoreStrides mask, bias;
  uint flags, first_key;
} plan;

const uint ROW_QUADS = ATTENTION_ROWS / 4;
const uint SIDE_QUADS = PRODUCT_TILE / 4;
const uint DEPTH_QUADS = PRODUCT_TILE_DEPTH / 4;
const uint LINE = ROW_QUADS + 1;  // The padding spreads the banks.

// Lines of the tile's rows: one for each key's weights, and then one for each term of the queries.
// The second part also serves to combine the invocations' values.
const uint QUERY_LINES = PRODUCT_TILE * LINE;
shared vec4 row_lines[QUERY_LINES + PRODUCT_TILE_DEPTH * LINE];
// The keys by term, or the values by key.
shared vec4 column_lines[PRODUCT_TILE_DEPTH][SIDE_QUADS + 1];

#define SELF gl_LocalInvocationID.x
#define ROW_QUAD (SELF / SIDE_QUADS)
#define COLUMN_QUAD (SELF % SIDE_QUADS)

// The work group's batch, its group of heads, and its first row.
uvec3 corner;

bool is_with(uint flag) { return (plan.flags & flag) != 0; }

// The batch, head and query of a row of the tile. Clamping repeats the last row.
uvec3 place_of(uint row) {
  row = min(corner.z + row, plan.group_size * plan.queries - 1);
  return uvec3(corner.x, corner.y * plan.group_size + row / plan.queries, row % plan.queries);
}

uint offset_of(uvec3 place, HeadStrides strides) {
  return place.x * strides.batch + place.y * strides.head + place.z * strides.token;
}

uint offset_of(uvec3 place, uint key, ScoreStrides strides) {
  return offset_of(place, HeadStrides(strides.batch, strides.head, strides.query)) + key * strides.key;
}

float adjusted(float score, uvec3 place, uint key) {
  if (key >= plan.keys) return -INFINITY;
  if (is_with(WITH_CAUSAL_MASK) && key > place.z) return plan.mask_value;
  const uvec2 at = uvec2(offset_of(place, key, plan.mask), offset_of(place, key, plan.bias));
  if (is_with(WITH_MASK) && LOAD(mask, DTYPE_BOOL, at.x).x == 0) return plan.mask_value;
  score *= plan.scale;
  if (plan.softcap > 0) score = plan.softcap * hyperbolic_tangent(DEVICE_DIVIDE(score, plan.softcap));
  return is_with(WITH_BIAS) ? score + as_float(LOAD(biases, STORED, at.y)) : score;
}

void put_columns(uint term, uint quad, Block block) {
  [[unroll]] for (uint i = 0; i < 4; i++) column_lines[term + i][quad] = uintBitsToFloat(block.at[i]);
}

// `sums` has the four rows of each column. The whole group must call this.
void multiply_lines(uint first_line, uint terms, inout mat4 sums) {
  barrier();
  for (uint k = 0; k < min(terms, PRODUCT_TILE_DEPTH); k++) {
    const vec4 rows = row_lines[first_line + k * LINE + ROW_QUAD], columns = column_lines[k][COLUMN_QUAD];
    [[unroll]] for (int j = 0; j < 4; j++) sums[j] += rows * columns[j];
  }
  barrier();
}

// The whole group must call this.
vec4 across_rows(vec4 own, bool adds) {
  row_lines[QUERY_LINES + SELF] = own;
  barrier();
  vec4 total = vec4(adds ? 0 : -INFINITY);
  for (uint i = 0; i < SIDE_QUADS; i++) {
    const vec4 other = row_lines[QUERY_LINES + ROW_QUAD * SIDE_QUADS + i];
    total = adds ? total + other : larger(total, other);
  }
  barrier();
  return total;
}

// The first invocations load the keys, and the next ones the queries, from `query_offsets`.
mat4 scores_of(uint first_key, uvec4 query_offsets) {
  const uint term = SELF % DEPTH_QUADS * 4, quad = SELF / DEPTH_QUADS, key = first_key + 4 * quad;
  mat4 scores = mat4(0);
  for (uint first = 0; first < plan.depth; first += PRODUCT_TILE_DEPTH) {
    const int terms = int(plan.depth - first - term);
    if (quad < SIDE_QUADS) {
      const uint start = offset_of(uvec3(corner.xy, key), plan.key) + first + term;
      put_columns(term, quad, transposed(keys_block(start, plan.key.token, int(plan.keys - key), terms)));
    } else if (quad < SIDE_QUADS + ROW_QUADS) {
      Block block;
      [[unroll]] for (int i = 0; i < 4; i++) block.at[i] = queries_run(query_offsets[i] + first + term, terms);
      block = transposed(block);
      [[unroll]] for (uint i = 0; i < 4; i++) {
        row_lines[QUERY_LINES + (term + i) * LINE + quad - SIDE_QUADS] = uintBitsToFloat(block.at[i]);
      }
    }
    multiply_lines(QUERY_LINES, plan.depth - first, scores);
  }
  return scores;
}

void add_values(uint first_key, uint key_end, uint left, inout mat4 sums) {
  for (uint first = first_key; first < min(first_key + PRODUCT_TILE, key_end); first += PRODUCT_TILE_DEPTH) {
    if (ROW_QUAD < DEPTH_QUADS) {
      const uint key = first + 4 * ROW_QUAD, column = left + 4 * COLUMN_QUAD;
      const uint start = offset_of(uvec3(corner.xy, key), plan.value) + column;
      put_columns(4 * ROW_QUAD, COLUMN_QUAD,
                  values_block(start, plan.value.token, int(plan.keys - key), int(plan.value_depth - column)));
    }
    multiply_lines((first - first_key) * LINE, key_end - first, sums);
  }
}

void store_rows(uint left, vec4 largest, vec4 totals, mat4 sums) {
  const uint rows = plan.group_size * plan.queries, column = left + 4 * COLUMN_QUAD;
  [[dont_unroll]] for (uint row = 4 * ROW_QUAD; row < min(4 * ROW_QUAD + 4, rows - corner.z); row++) {
    const uint i = row % 4, first = offset_of(place_of(row), plan.result) + column;
    if (is_with(WITH_LOG_SUM_EXP) && column == 0) {
      log_sum_exp[(corner.x * plan.groups + corner.y) * rows + corner.z + row] = largest[i] + logarithm(totals[i]);
    }
    const float factor = plan.keys > 0 ? quotient(1, totals[i]) : 0;
    const uvec4 y = floatBitsToUint(vec4(sums[0][i], sums[1][i], sums[2][i], sums[3][i]) * factor);
    for (uint j = 0; j < 4 && column + j < plan.value_depth; j += UNIT) {
      store_unit(first + j, UNIT == 4 ? y : uvec4(y[j]));
    }
  }
}

void main() {
  const uint across = max(divide_up(plan.value_depth, PRODUCT_TILE), 1), tile = group_index() / across;
  const uint down = divide_up(plan.group_size * plan.queries, ATTENTION_ROWS), matrix = tile / down;
  const uint left = group_index() % across * PRODUCT_TILE;
  corner = uvec3(matrix / plan.groups, matrix % plan.groups, tile % down * ATTENTION_ROWS);
  if (corner.x >= plan.batch) return;
  uvec3 places[4];
  uvec4 query_offsets;
  [[unroll]] for (uint i = 0; i < 4; i++) {
    places[i] = place_of(4 * ROW_QUAD + i);
    query_offsets[i] = offset_of(place_of(SELF / DEPTH_QUADS % ROW_QUADS * 4 + i), plan.query);
  }
  const uint pass_end = min(plan.first_key + ATTENTION_KEYS_PER_PASS(plan.depth), plan.keys);
  uint key_end = pass_end;
  if (is_with(WITH_CAUSAL_MASK) && plan.mask_value == -INFINITY) {
    // Keys after the tile's last query have no weight.
    const uvec3 first = place_of(0), last = place_of(ATTENTION_ROWS - 1);
    key_end = min(key_end, first.y == last.y ? last.z + 1 : plan.queries);
  }

  const uint state = invocation_index() * ATTENTION_STATE_QUADS;
  vec4 largest = vec4(-INFINITY), totals = vec4(0);
  mat4 sums = mat4(0);
  if (plan.first_key > 0) {
    largest = states[state + 4];
    totals = states[state + 5];
    [[unroll]] for (int j = 0; j < 4; j++) sums[j] = states[state + j];
  }
  const uint own_lines = 4 * COLUMN_QUAD * LINE + ROW_QUAD;
  for (uint first_key = plan.first_key; first_key < key_end; first_key += PRODUCT_TILE) {
    const mat4 scores = scores_of(first_key, query_offsets);
    [[unroll]] for (int j = 0; j < 4; j++) row_lines[own_lines + j * LINE] = scores[j];
    vec4 peaks = largest;
    [[dont_unroll]] for (uint j = 0; j < 4; j++) {
      vec4 line = row_lines[own_lines + j * LINE];
      [[unroll]] for (int i = 0; i < 4; i++) line[i] = adjusted(line[i], places[i], first_key + 4 * COLUMN_QUAD + j);
      row_lines[own_lines + j * LINE] = line;
      peaks = larger(peaks, line);
    }
    peaks = across_rows(peaks, false);
    const vec4 base = mix(peaks, vec4(0), equal(peaks, vec4(-INFINITY)));
    const vec4 decay = exponentials(largest - base);
    largest = peaks;
    totals *= decay;
    [[unroll]] for (int j = 0; j < 4; j++) sums[j] *= decay;
    [[dont_unroll]] for (uint j = 0; j < 4; j++) {
      const vec4 weights = exponentials(row_lines[own_lines + j * LINE] - base);
      row_lines[own_lines + j * LINE] = weights;
      totals += weights;
    }
    add_values(first_key, key_end, left, sums);
  }
  if (pass_end == plan.keys) {
    store_rows(left, largest, across_rows(totals, true), sums);
    return;
  }
  states[state + 4] = largest;
  states[state + 5] = totals;
  [[unroll]] for (int j = 0; j < 4; j++) states[state + j] = sums[j];
}

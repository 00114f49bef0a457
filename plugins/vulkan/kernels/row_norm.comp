#version 450
// NORM_CENTERED or NORM_RMS of rows. The variance comes from the deviations, so a large mean does
// not cancel it.
#include "common.glsl"
#include "rows.glsl"

OPERAND(scales, 2);
OPERAND(biases, 3);
layout(binding = 4) buffer Means { float means[]; };
layout(binding = 5) buffer Factors { float factors[]; };

float mean_of(vec4 sums) { return quotient(across_row(REDUCE_SUM, sums), rows.len); }

void main() {
  vec4 sums = vec4(0), squares = vec4(0);
  float mean = 0;
  if (OPERATION == NORM_CENTERED) {
    for EACH_UNIT(column) sums += row_at(column);
    mean = mean_of(sums);
  }
  for EACH_UNIT(column) {
    precise vec4 deviations = row_at(column) - mean;
    squares += deviations * deviations;
  }
  const float factor = quotient(1, square_root(mean_of(squares) + rows.epsilon));
  if (OPERATION == NORM_CENTERED && own_lane() == 0 && own_row() < rows.count) {
    means[own_row()] = mean;
    factors[own_row()] = factor;
  }
  for EACH_UNIT(column) {
    precise vec4 values = (row_at(column) - mean) * factor;
    if ((rows.flags & WITH_SCALE) != 0) values *= LOAD_FLOATS(scales, STORED, column);
    if ((rows.flags & WITH_BIAS) != 0) values += LOAD_FLOATS(biases, STORED, column);
    store_in_row(column, values);
  }
}

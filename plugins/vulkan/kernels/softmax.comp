#version 450
// SOFTMAX_PLAIN or SOFTMAX_LOG of rows that each fit in one work group.
#include "common.glsl"
#include "functions.glsl"
#include "rows.glsl"

// A NaN is passed over here, and spreads through the sum.
void main() {
  vec4 peaks = vec4(-INFINITY), sums = vec4(0);
  for EACH_UNIT(column) peaks = larger(peaks, row_at(column));
  const float largest = across_row(REDUCE_MAX, peaks);
  for EACH_UNIT(column) sums += exponentials(row_at(column) - largest);
  const float sum = across_row(REDUCE_SUM, sums);
  const float term = OPERATION == SOFTMAX_LOG ? logarithm(sum) : quotient(1, sum);
  for EACH_UNIT(column) {
    precise vec4 shifted = row_at(column) - largest;
    store_in_row(column, OPERATION == SOFTMAX_LOG ? shifted - term : exponentials(shifted) * term);
  }
}

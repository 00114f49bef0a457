// Stores the sums of a product. Later passes add to what the earlier ones stored, and the last
// applies the fused epilogue of gpu_common/epilogue.h.

OPERAND(terms, 3);  // Or the bias.
OPERAND(residuals, 4);

// Those of a unit of channels. They start as terms that change nothing.
struct Terms {
  vec4 scale, shift, offsets[2];
};

Terms terms_at(uint channel) {
  const vec4 nothing = uintBitsToFloat(uvec4(SIGN_BIT));
  Terms found = Terms(vec4(1), nothing, vec4[](nothing, nothing));
  if ((product.flags & WITH_TERMS) != 0) {
    const uvec4 at = channel + uvec4(0, 1, 2, 3) * product.channels;
    found = Terms(LOAD_FLOATS(terms, DTYPE_FLOAT32, at.x), LOAD_FLOATS(terms, DTYPE_FLOAT32, at.y),
                  vec4[](LOAD_FLOATS(terms, DTYPE_FLOAT32, at.z), LOAD_FLOATS(terms, DTYPE_FLOAT32, at.w)));
  }
  if ((product.flags & WITH_BIAS) != 0) found.shift = LOAD_FLOATS(terms, STORED, channel);
  return found;
}

void store_sums(uint index, uvec4 sums, Terms found) {
  index += product.first_result;
  // The host gives a product of several passes a result of 32 bits.
  const bool continues = !has_halves(OUTPUT) && product.depth_begin > 0;
  if (INPUT != DTYPE_FLOAT32) {
    store_unit(index, continues ? LOAD_UNIT(result, OUTPUT, index) + sums : sums);
    return;
  }
  precise vec4 values = uintBitsToFloat(sums);
  if (continues) values += LOAD_FLOATS(result, OUTPUT, index);
  if (product.channels != 0 && product.depth_end == product.depth) {
    values = (values + found.offsets[0] + found.offsets[1]) * found.scale + found.shift;
    if ((product.flags & WITH_RESIDUAL) != 0) values += LOAD_FLOATS(residuals, STORED, index);
    values = mix(values, vec4(product.lowest), lessThan(values, vec4(product.lowest)));
    values = mix(values, vec4(product.highest), greaterThan(values, vec4(product.highest)));
  }
  store_unit(index, floatBitsToUint(values));
}

// Loads and stores of elements. A quad is four neighbouring ones that start at a multiple of four,
// as the `x` of their values; there are no quads of int64.

#define BUFFER(name, index, access)                                            \
  layout(binding = index) access buffer name##_w { uint name[]; };           \
  layout(binding = index) access buffer name##_p { uvec2 name##_pairs[]; }; \
  layout(binding = index) access buffer name##_q { uvec4 name##_quads[]; }
#define OPERAND(name, index) BUFFER(name, index, readonly)

BUFFER(result, 0, );

bool has_halves(uint dtype) {
  return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16 || dtype == DTYPE_UINT16;
}

// The two elements in a word.
uvec2 widened(uint word, uint dtype) {
  if (dtype == DTYPE_FLOAT16) return floatBitsToUint(unpackHalf2x16(word));
  if (dtype == DTYPE_BFLOAT16) return uvec2(word << 16, word & 0xffff0000u);
  return uvec2(word & 0xffffu, word >> 16);
}

// Rounds to the nearest, with ties to even. Vulkan leaves the rounding of its own conversions open.
uint narrowed(uint bits, uint dtype) {
  if (dtype == DTYPE_UINT16) return bits;
  const uint magnitude = bits & 0x7fffffffu;
  if (magnitude > 0x7f800000u) return 0x7fffu;
  if (dtype == DTYPE_BFLOAT16) return bits + 0x7fffu + (bits >> 16 & 1) >> 16;
  const uint normal = magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1) >> 13;
  const uint subnormal = uint(roundEven(uintBitsToFloat(min(magnitude, 113u << 23)) * two_to_the(24)));
  return bits >> 16 & 0x8000u | (magnitude < 113u << 23 ? subnormal : min(normal, 0x7c00u));
}

uvec2 from_word(uint word, uint dtype) {
  return dtype == DTYPE_INT32 ? from_int(int(word)) : uvec2(word, 0);
}

uint elements_per_word(uint dtype) { return dtype == DTYPE_BOOL ? 4 : (has_halves(dtype) ? 2 : 1); }

uvec2 unpack(uint word, uint dtype, uint index) {
  if (dtype == DTYPE_BOOL) return from_bool((word >> index % 4 * 8 & 0xffu) != 0);
  return from_word(has_halves(dtype) ? widened(word >> index % 2 * 16, dtype).x : word, dtype);
}

uvec4 unpack_pair(uvec2 words, uint dtype) {
  return uvec4(widened(words.x, dtype), widened(words.y, dtype));
}

uvec4 unpack_bools(uint word) { return min(uvec4(word) >> uvec4(0, 8, 16, 24) & 0xffu, 1); }

#define LOAD(words, dtype, i)                                        \
  ((dtype) == DTYPE_INT64 ? uvec2(words[2 * (i)], words[2 * (i) + 1]) \
                          : unpack(words[(i) / elements_per_word(dtype)], dtype, i))

#define LOAD_QUAD(name, dtype, i)                                  \
  (has_halves(dtype)       ? unpack_pair(name##_pairs[(i) / 4], dtype) \
   : (dtype) == DTYPE_BOOL ? unpack_bools(name[(i) / 4])               \
                           : name##_quads[(i) / 4])

// The word's other bits belong to other invocations, or to another tensor.
void store_bits(uint word, uint mask, uint bits, uint shift) {
  atomicAnd(result[word], ~(mask << shift));
  atomicOr(result[word], bits << shift);
}

void store(uint index, uvec2 value) {
  if (OUTPUT == DTYPE_BOOL) {
    store_bits(index / 4, 0xffu, value.x, index % 4 * 8);
  } else if (has_halves(OUTPUT)) {
    store_bits(index / 2, 0xffffu, narrowed(value.x, OUTPUT), index % 2 * 16);
  } else if (OUTPUT == DTYPE_INT64) {
    result[2 * index] = value.x;
    result[2 * index + 1] = value.y;
  } else {
    result[index] = value.x;
  }
}

void store_quad(uint index, uvec4 quad) {
  if (OUTPUT == DTYPE_BOOL) {
    result[index / 4] = quad.x | quad.y << 8 | quad.z << 16 | quad.w << 24;
  } else if (has_halves(OUTPUT)) {
    [[unroll]] for (int i = 0; i < 4; i++) quad[i] = narrowed(quad[i], OUTPUT);
    result_pairs[index / 4] = quad.xz | quad.yw << 16;
  } else {
    result_quads[index / 4] = quad;
  }
}

// A unit is a quad with the flag QUADS. Otherwise it is one element, four times over.
const uint UNIT = (VARIANT & QUADS) != 0 ? 4 : 1;

#define LOAD_UNIT(name, dtype, i) \
  (UNIT == 4 ? LOAD_QUAD(name, dtype, i) : uvec4(LOAD(name, dtype, i).x))
#define LOAD_FLOATS(name, dtype, i) uintBitsToFloat(LOAD_UNIT(name, dtype, i))

void store_unit(uint index, uvec4 unit) {
  if (UNIT == 4) {
    store_quad(index, unit);
  } else {
    store(index, uvec2(unit.x, 0));
  }
}

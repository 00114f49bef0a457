// Blocks of four by four elements, which are how a matrix is read.

struct Block {
  uvec4 at[4];
};

Block transposed(Block block) {
  Block turned;
  [[unroll]] for (int i = 0; i < 4; i++) {
    turned.at[i] = uvec4(block.at[0][i], block.at[1][i], block.at[2][i], block.at[3][i]);
  }
  return turned;
}

// Cooperative matrices take the bits of float16.
#ifdef COOPERATIVE
const uint IN_BLOCKS = DTYPE_UINT16;
#else
const uint IN_BLOCKS = STORED;
#endif

// Declares a buffer NAME, and two functions that give zeros for what a matrix lacks:
//   NAME_run     four neighbouring elements, of which `count` exist
//   NAME_block   four such runs that start `stride` apart, of which `runs` exist
#define MATRIX(name, index)                                             \
  OPERAND(name, index);                                                 \
  uvec4 name##_run(uint first, int count) {                             \
    uvec4 run = uvec4(0);                                               \
    if (UNIT == 4) {                                                    \
      if (count > 0) run = LOAD_QUAD(name, IN_BLOCKS, first);           \
    } else if (count > 0) {                                             \
      [[unroll]] for (int i = 0; i < 4; i++) {                          \
        const uint at = first + min(i, count - 1);                      \
        run[i] = LOAD(name, IN_BLOCKS, at).x & (i < count ? ~0u : 0u);  \
      }                                                                 \
    }                                                                   \
    return run;                                                         \
  }                                                                     \
  Block name##_block(uint first, uint stride, int runs, int count) {    \
    Block block;                                                        \
    [[unroll]] for (int i = 0; i < 4; i++) {                            \
      block.at[i] = name##_run(first + i * stride, i < runs ? count : 0); \
    }                                                                   \
    return block;                                                       \
  }

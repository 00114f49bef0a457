// The numbers that the shaders and the kernels that launch them share. Valid C and GLSL.
#ifndef PLUGINS_VULKAN_KERNELS_ARGUMENTS_H_
#define PLUGINS_VULKAN_KERNELS_ARGUMENTS_H_

// The most invocations in a work group that every device allows.
#define GROUP_SIZE 128
#define ELEMENTS_PER_INVOCATION 4
// As many axes of a loop nest as fit in the push constants.
#define NEST_AXES 6
#define BATCH_AXES 2
#define TRANSPOSE_TILE 32
#define PRODUCT_TILE 64
#define PRODUCT_TILE_DEPTH 16
#define ROW_PRODUCT_COLUMNS 32  // That a group makes.
#define DEPTHWISE_PIXELS 4      // That an invocation makes.
// A group makes these rows and PRODUCT_TILE columns, from PRODUCT_TILE keys at a time.
#define ATTENTION_ROWS 32
// The keys that one dispatch takes, which bounds its loops. It is not zero up to the largest depth.
#define ATTENTION_KEYS_PER_PASS(depth) (32768 / ((depth) + 128) * PRODUCT_TILE)
#define ATTENTION_MAX_DEPTH 16384
#define ATTENTION_STATE_QUADS 6  // That an invocation keeps between dispatches.

// The start of the push constants of every product.
#define PRODUCT_FIELDS(word)                                                                       \
  word batches, rows, columns, depth, depth_begin, depth_end, first_result;                        \
  word group_channels;  /* Of a convolution's source. */                                           \
  word channels, flags; /* These four are for the epilogue. Without one, there are no channels. */ \
  float lowest, highest

// The values of od_dtype.
#define DTYPE_FLOAT32 1
#define DTYPE_INT32 3
#define DTYPE_INT64 9
#define DTYPE_BOOL 10
#define DTYPE_BFLOAT16 14
#define DTYPE_UINT16 17  // Stands for the bits of a 16-bit float that is only moved.
#define DTYPE_FLOAT16 19

// Defines a constant that differs from the others. GLSL has no enum, so it takes its line's number.
#ifdef VULKAN  // The shader compiler defines this.
#define ENUMERATOR(name) const uint name = __LINE__
#else
#define ENUMERATOR(name) enum { name = __LINE__ }
#endif

// ---- The specialisation constant OPERATION. For elementwise.comp it is a position in
// formulas.glsl.

// For reductions and pooling.
ENUMERATOR(REDUCE_ARG_MAX);
ENUMERATOR(REDUCE_ARG_MIN);
ENUMERATOR(REDUCE_MAX);
ENUMERATOR(REDUCE_MEAN);
ENUMERATOR(REDUCE_MIN);
ENUMERATOR(REDUCE_PRODUCT);
ENUMERATOR(REDUCE_SUM);

ENUMERATOR(SOFTMAX_PLAIN);
ENUMERATOR(SOFTMAX_LOG);

ENUMERATOR(NORM_CENTERED);
ENUMERATOR(NORM_RMS);

ENUMERATOR(RESIZE_BILINEAR);
ENUMERATOR(RESIZE_NEAREST);

ENUMERATOR(COPY_ELEMENTS);
ENUMERATOR(COPY_BYTES);  // With the dtype bool, but the bytes are not turned into zero or one.
ENUMERATOR(COPY_ZEROS);

// ---- The specialisation constant VARIANT. For a loop nest it is the number of axes.

// What a reduction combines. A deviation is from the side input's element for that result.
ENUMERATOR(OF_ELEMENTS);
ENUMERATOR(OF_SQUARED_DEVIATIONS);
ENUMERATOR(OF_EXP_DEVIATIONS);
ENUMERATOR(OF_CANDIDATES);  // The elements whose positions the side input holds.

// Flags of products, windows, rows and attention.
#define UNTILED 1
#define TRANSPOSED_LEFT 2
#define TRANSPOSED_RIGHT 4
#define CHANNELS_FIRST 8
#define BACKWARDS 16
#define QUADS 32  // Every run of elements is made of aligned quads, which move as one vector.

// ---- Flags in push constants. They would cost a pipeline each, and gain little from it.

#define WITH_SCALE 1
#define WITH_BIAS 2
#define WITH_TERMS 4  // Those of gpu_epilogue.
#define WITH_RESIDUAL 8
#define WITH_MASK 16
#define WITH_CAUSAL_MASK 32
#define WITH_LOG_SUM_EXP 64

#endif  // PLUGINS_VULKAN_KERNELS_ARGUMENTS_H_

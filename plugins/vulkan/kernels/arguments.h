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

// The values of od_dtype.
#define DTYPE_FLOAT32 1
#define DTYPE_INT32 3
#define DTYPE_INT64 9
#define DTYPE_BOOL 10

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

// Flags of products and windows.
#define UNTILED 1
#define TRANSPOSED_LEFT 2
#define TRANSPOSED_RIGHT 4
#define CHANNELS_FIRST 8
#define BACKWARDS 16
#define THEN_BIAS 32
#define THEN_RELU 64
#define THEN_AT_MOST_SIX 128

#endif  // PLUGINS_VULKAN_KERNELS_ARGUMENTS_H_

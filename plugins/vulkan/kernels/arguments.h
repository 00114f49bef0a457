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

// ---- The specialisation constant OPERATION.

// Of at most one operand. The order of these three groups tells a shader how many to load.
#define OP_ABS 1
#define OP_CEIL 2
#define OP_COS 3
#define OP_ELU 4
#define OP_ERF 5
#define OP_EXP 6
#define OP_FLOOR 7
#define OP_IS_FINITE 8
#define OP_IS_INF 9
#define OP_IS_NAN 10
#define OP_LEAKY_RELU 11
#define OP_LOG 12
#define OP_LOG1P 13
#define OP_LOGICAL_NOT 14
#define OP_NEG 15
#define OP_RECIPROCAL 16
#define OP_RELU 17
#define OP_RELU6 18
#define OP_ROUND 19
#define OP_RSQRT 20
#define OP_SELU 21
#define OP_SIGMOID 22
#define OP_SIGN 23
#define OP_SIN 24
#define OP_SOFTPLUS 25
#define OP_SOFTSIGN 26
#define OP_SQRT 27
#define OP_SQUARE 28
#define OP_TANH 29
#define OP_CAST 30
#define OP_ONE 31
#define OP_SCALE 32  // alpha * x

// Of two.
#define OP_ADD 33
#define OP_DIV 34
#define OP_DIV_NO_NAN 35
#define OP_EQUAL 36
#define OP_GREATER 37
#define OP_GREATER_EQUAL 38
#define OP_LESS 39
#define OP_LESS_EQUAL 40
#define OP_LOGICAL_AND 41
#define OP_LOGICAL_OR 42
#define OP_MAXIMUM 43
#define OP_MINIMUM 44
#define OP_MUL 45
#define OP_NOT_EQUAL 46
#define OP_POW 47
#define OP_SQUARED_DIFFERENCE 48
#define OP_SUB 49
#define OP_BLEND 50  // alpha * x + beta * y

// Of three.
#define OP_SELECT 51   // z ? x : y
#define OP_SOFTMAX 52  // Of x, whose row has the largest element y and the total z.
#define OP_LOG_SOFTMAX 53

// Reductions use these, and OP_ADD, OP_MUL, OP_MAXIMUM and OP_MINIMUM.
#define OP_ARG_MAX 54
#define OP_ARG_MIN 55
#define OP_MEAN 56

// Resizing.
#define OP_BILINEAR 57
#define OP_NEAREST 58

// Strided copies.
#define OP_COPY 59
#define OP_ZERO 60

// ---- The specialisation constant VARIANT. For a loop nest it is the number of axes.

// What a reduction combines.
#define OF_ELEMENTS 0
#define OF_SQUARED_DEVIATIONS 1  // From the result's own element of the side input.
#define OF_EXP_DEVIATIONS 2
#define OF_CANDIDATES 3  // The elements whose positions the side input holds.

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

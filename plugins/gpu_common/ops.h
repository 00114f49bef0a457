// The ops that every GPU backend has, in families that share their host code.
//
// Each list calls X(op, constraints, fields...) for each op, where the fields are those of
// od_kernel_def, by name. A backend passes a macro that declares a kernel entry, and follows the
// list with a semicolon. The ops that only move elements are the SDK's OD_LAYOUT_OPS.
#ifndef PLUGINS_GPU_COMMON_OPS_H_
#define PLUGINS_GPU_COMMON_OPS_H_

#define NUMBERS "{float32, int32, int64}"
#define NUMBERS_AND_BOOL "{float32, int32, int64, bool}"

// ---- Elementwise ops. Each backend has a formula under the op's name.

#define GPU_UNARY_OPS(X)                                                           \
  X(Abs, "T: " NUMBERS, .in_place = "x");                                          \
  X(Cast, "SrcT: " NUMBERS_AND_BOOL ", DstT: " NUMBERS_AND_BOOL, .in_place = "x"); \
  X(Ceil, "T: float32", .in_place = "x");                                          \
  X(Cos, "T: float32", .in_place = "x");                                           \
  X(Elu, "T: float32", .in_place = "features");                                    \
  X(Erf, "T: float32", .in_place = "x");                                           \
  X(Exp, "T: float32", .in_place = "x");                                           \
  X(Floor, "T: float32", .in_place = "x");                                         \
  X(IsFinite, "T: float32");                                                       \
  X(IsInf, "T: float32");                                                          \
  X(IsNan, "T: float32");                                                          \
  X(LeakyRelu, "T: float32", .in_place = "features");                              \
  X(Log, "T: float32", .in_place = "x");                                           \
  X(Log1p, "T: float32", .in_place = "x");                                         \
  X(LogicalNot, "", .in_place = "x");                                              \
  X(Neg, "T: " NUMBERS, .in_place = "x");                                          \
  X(OnesLike, "T: " NUMBERS_AND_BOOL, .in_place = "x");                            \
  X(Reciprocal, "T: " NUMBERS, .in_place = "x");                                   \
  X(Relu, "T: " NUMBERS, .in_place = "features");                                  \
  X(Relu6, "T: " NUMBERS, .in_place = "features");                                 \
  X(Round, "T: " NUMBERS, .in_place = "x");                                        \
  X(Rsqrt, "T: float32", .in_place = "x");                                         \
  X(Selu, "T: float32", .in_place = "features");                                   \
  X(Sigmoid, "T: float32", .in_place = "x");                                       \
  X(Sign, "T: " NUMBERS, .in_place = "x");                                         \
  X(Sin, "T: float32", .in_place = "x");                                           \
  X(Softplus, "T: float32", .in_place = "features");                               \
  X(Softsign, "T: float32", .in_place = "features");                               \
  X(Sqrt, "T: float32", .in_place = "x");                                          \
  X(Square, "T: " NUMBERS, .in_place = "x");                                       \
  X(Tanh, "T: float32", .in_place = "x")

#define GPU_BINARY_OPS(X)                                  \
  X(AddV2, "T: " NUMBERS, .in_place = "x, y");             \
  X(DivNoNan, "T: float32", .in_place = "x, y");           \
  X(Equal, "T: " NUMBERS_AND_BOOL);                        \
  X(Greater, "T: " NUMBERS);                               \
  X(GreaterEqual, "T: " NUMBERS);                          \
  X(Less, "T: " NUMBERS);                                  \
  X(LessEqual, "T: " NUMBERS);                             \
  X(LogicalAnd, "", .in_place = "x, y");                   \
  X(LogicalOr, "", .in_place = "x, y");                    \
  X(Maximum, "T: " NUMBERS, .in_place = "x, y");           \
  X(Minimum, "T: " NUMBERS, .in_place = "x, y");           \
  X(Mul, "T: " NUMBERS, .in_place = "x, y");               \
  X(NotEqual, "T: " NUMBERS_AND_BOOL);                     \
  X(Pow, "T: " NUMBERS, .in_place = "x, y");               \
  X(RealDiv, "T: " NUMBERS, .in_place = "x, y");           \
  X(SquaredDifference, "T: " NUMBERS, .in_place = "x, y"); \
  X(Sub, "T: " NUMBERS, .in_place = "x, y")

#define GPU_TERNARY_OPS(X) X(SelectV2, "T: " NUMBERS_AND_BOOL, .in_place = "t, e")

// These use another op's formula, so X also gets that: X(op, formula, constraints, fields...).
#define GPU_ELEMENTWISE_ALIASES(X)                       \
  X(Add, AddV2, "T: " NUMBERS, .in_place = "x, y");      \
  X(AddN, AddV2, "T: " NUMBERS);                         \
  X(BiasAdd, AddV2, "T: " NUMBERS, .in_place = "value"); \
  X(Select, SelectV2, "T: " NUMBERS_AND_BOOL, .in_place = "t, e")

// ---- Reductions and normalisation.

// `arg_constraints` is added to the constraints of ArgMax and ArgMin.
#define GPU_REDUCTION_OPS(X, arg_constraints)                                    \
  X(All, "", .host_memory = "reduction_indices");                                \
  X(Any, "", .host_memory = "reduction_indices");                                \
  X(ArgMax, "T: " NUMBERS_AND_BOOL arg_constraints, .host_memory = "dimension"); \
  X(ArgMin, "T: " NUMBERS_AND_BOOL arg_constraints, .host_memory = "dimension"); \
  X(Max, "T: " NUMBERS, .host_memory = "reduction_indices");                     \
  X(Mean, "T: " NUMBERS, .host_memory = "reduction_indices");                    \
  X(Min, "T: " NUMBERS, .host_memory = "reduction_indices");                     \
  X(Prod, "T: " NUMBERS, .host_memory = "reduction_indices");                    \
  X(Sum, "T: " NUMBERS, .host_memory = "reduction_indices")

#define GPU_SOFTMAX_OPS(X)  \
  X(Softmax, "T: float32"); \
  X(LogSoftmax, "T: float32")

#define GPU_BATCH_NORM_OPS(X) \
  X(FusedBatchNorm, "");      \
  X(FusedBatchNormV3, "T: float32, U: float32")

// ---- Products and images.

#define GPU_MATMUL_OPS(X)   \
  X(MatMul, "T: " NUMBERS); \
  X(BatchMatMulV2, "T: " NUMBERS)

#define GPU_CONV_OPS(X) X(Conv2D, "T: {float32, int32}")
#define GPU_DEPTHWISE_OPS(X) X(DepthwiseConv2dNative, "T: float32")
#define GPU_CONV_TRANSPOSE_OPS(X) \
  X(Conv2DBackpropInput, "T: {float32, int32}", .host_memory = "input_sizes")

#define GPU_POOL_OPS(X)     \
  X(AvgPool, "T: float32"); \
  X(MaxPool, "T: " NUMBERS)

#define GPU_RESIZE_OPS(X)                                  \
  X(ResizeBilinear, "T: " NUMBERS, .host_memory = "size"); \
  X(ResizeNearestNeighbor, "T: " NUMBERS, .host_memory = "size")

// ---- Moving elements. `dtypes` are those that the backend can move.

#define GPU_TRANSPOSE_OPS(X, dtypes) X(Transpose, "T: " dtypes, .host_memory = "perm")

// `index_constraints` is added to the constraints of GatherV2.
#define GPU_GATHER_OPS(X, dtypes, index_constraints) \
  X(Gather, "Tparams: " dtypes);                     \
  X(GatherV2, "Tparams: " dtypes index_constraints, .host_memory = "axis")

#endif  // PLUGINS_GPU_COMMON_OPS_H_

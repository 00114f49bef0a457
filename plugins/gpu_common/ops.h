// The ops that every GPU backend has, in families that share their host code.
//
// Each list calls X(op, constraints, fields...) for each op, where the fields are those of
// od_kernel_def, by name. A backend passes a macro that declares a kernel entry, and follows the
// list with a semicolon. The ops that only move elements are the SDK's OD_LAYOUT_OPS.
#ifndef PLUGINS_GPU_COMMON_OPS_H_
#define PLUGINS_GPU_COMMON_OPS_H_

// The 16-bit floats are computed in float32, and rounded once.
#define FLOAT_NAMES "float16, bfloat16, float32"
#define FLOATS "{" FLOAT_NAMES "}"
#define FLOATS_AND_INT32 "{" FLOAT_NAMES ", int32}"
#define NUMBERS "{" FLOAT_NAMES ", int32, int64}"
#define NUMBERS_AND_BOOL "{" FLOAT_NAMES ", int32, int64, bool}"

// ---- Elementwise ops. Each backend has a formula under the op's name.

#define GPU_UNARY_OPS(X)                                                           \
  X(Abs, "T: " NUMBERS, .in_place = "x");                                          \
  X(Cast, "SrcT: " NUMBERS_AND_BOOL ", DstT: " NUMBERS_AND_BOOL, .in_place = "x"); \
  X(Ceil, "T: " FLOATS, .in_place = "x");                                          \
  X(Cos, "T: " FLOATS, .in_place = "x");                                           \
  X(Elu, "T: " FLOATS, .in_place = "features");                                    \
  X(Erf, "T: " FLOATS, .in_place = "x");                                           \
  X(Erfc, "T: " FLOATS, .in_place = "x");                                          \
  X(Exp, "T: " FLOATS, .in_place = "x");                                           \
  X(Expm1, "T: " FLOATS, .in_place = "x");                                         \
  X(Floor, "T: " FLOATS, .in_place = "x");                                         \
  X(IsFinite, "T: " FLOATS);                                                       \
  X(IsInf, "T: " FLOATS);                                                          \
  X(IsNan, "T: " FLOATS);                                                          \
  X(LeakyRelu, "T: " FLOATS, .in_place = "features");                              \
  X(Log, "T: " FLOATS, .in_place = "x");                                           \
  X(Log1p, "T: " FLOATS, .in_place = "x");                                         \
  X(LogicalNot, "", .in_place = "x");                                              \
  X(Neg, "T: " NUMBERS, .in_place = "x");                                          \
  X(OnesLike, "T: " NUMBERS_AND_BOOL, .in_place = "x");                            \
  X(Reciprocal, "T: " NUMBERS, .in_place = "x");                                   \
  X(Relu, "T: " NUMBERS, .in_place = "features");                                  \
  X(Relu6, "T: " NUMBERS, .in_place = "features");                                 \
  X(Round, "T: " NUMBERS, .in_place = "x");                                        \
  X(Rsqrt, "T: " FLOATS, .in_place = "x");                                         \
  X(Selu, "T: " FLOATS, .in_place = "features");                                   \
  X(Sigmoid, "T: " FLOATS, .in_place = "x");                                       \
  X(Sign, "T: " NUMBERS, .in_place = "x");                                         \
  X(Sin, "T: " FLOATS, .in_place = "x");                                           \
  X(Softplus, "T: " FLOATS, .in_place = "features");                               \
  X(Softsign, "T: " FLOATS, .in_place = "features");                               \
  X(Sqrt, "T: " FLOATS, .in_place = "x");                                          \
  X(Square, "T: " NUMBERS, .in_place = "x");                                       \
  X(Tanh, "T: " FLOATS, .in_place = "x")

#define GPU_BINARY_OPS(X)                                  \
  X(AddV2, "T: " NUMBERS, .in_place = "x, y");             \
  X(DivNoNan, "T: " FLOATS, .in_place = "x, y");           \
  X(Equal, "T: " NUMBERS_AND_BOOL);                        \
  X(FloorDiv, "T: " NUMBERS, .in_place = "x, y");          \
  X(FloorMod, "T: " NUMBERS, .in_place = "x, y");          \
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

// These use a formula of another name, so X also gets that: X(op, formula, constraints, fields...).
#define GPU_ELEMENTWISE_ALIASES(X)                                 \
  X(Add, AddV2, "T: " NUMBERS, .in_place = "x, y");                \
  X(AddN, AddV2, "T: " NUMBERS);                                   \
  X(BiasAdd, AddV2, "T: " NUMBERS, .in_place = "value");           \
  X(Select, SelectV2, "T: " NUMBERS_AND_BOOL, .in_place = "t, e"); \
  X(std.Gelu, Gelu, "T: " FLOATS, .in_place = "x")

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
  X(Softmax, "T: " FLOATS); \
  X(LogSoftmax, "T: " FLOATS)

#define GPU_BATCH_NORM_OPS(X) \
  X(FusedBatchNorm, "");      \
  X(FusedBatchNormV3, "T: " FLOATS ", U: float32")

#define GPU_ROW_NORM_OPS(X)                      \
  X(std.LayerNorm, "T: " FLOATS ", U: float32"); \
  X(std.RmsNorm, "T: " FLOATS)

#define GPU_SCAN_OPS(X) X(Cumsum, "T: " NUMBERS, .host_memory = "axis")

// ---- Transformers.

#define GPU_ROTARY_OPS(X) X(std.RotaryEmbedding, "T: " FLOATS)
#define GPU_ATTENTION_OPS(X) X(std.Attention, "T: " FLOATS ", U: float32")

// ---- Products and images.

#define GPU_MATMUL_OPS(X)   \
  X(MatMul, "T: " NUMBERS); \
  X(BatchMatMulV2, "T: " NUMBERS)

#define GPU_EINSUM_OPS(X) X(Einsum, "T: " NUMBERS)

#define GPU_CONV_OPS(X) X(Conv2D, "T: " FLOATS_AND_INT32)
#define GPU_DEPTHWISE_OPS(X) X(DepthwiseConv2dNative, "T: " FLOATS)
#define GPU_CONV_TRANSPOSE_OPS(X) \
  X(Conv2DBackpropInput, "T: " FLOATS_AND_INT32, .host_memory = "input_sizes")

#define GPU_POOL_OPS(X)     \
  X(AvgPool, "T: " FLOATS); \
  X(MaxPool, "T: " NUMBERS)

#define GPU_RESIZE_OPS(X)                                  \
  X(ResizeBilinear, "T: " NUMBERS, .host_memory = "size"); \
  X(ResizeNearestNeighbor, "T: " NUMBERS, .host_memory = "size")

// ---- Moving elements. `dtypes` are those that the backend can move.

#define GPU_TRANSPOSE_OPS(X, dtypes) X(Transpose, "T: " dtypes, .host_memory = "perm")

// `index_constraints` is added to the constraints of GatherNd and GatherV2.
#define GPU_GATHER_OPS(X, dtypes, index_constraints) \
  X(Gather, "Tparams: " dtypes);                     \
  X(GatherNd, "Tparams: " dtypes index_constraints); \
  X(GatherV2, "Tparams: " dtypes index_constraints, .host_memory = "axis")

#define GPU_ONE_HOT_OPS(X) X(OneHot, "T: " NUMBERS_AND_BOOL ", TI: index", .host_memory = "depth")
#define GPU_BAND_OPS(X) \
  X(MatrixBandPart, "T: " NUMBERS_AND_BOOL, .host_memory = "num_lower, num_upper")

#endif  // PLUGINS_GPU_COMMON_OPS_H_

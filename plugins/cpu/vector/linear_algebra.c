// Vectorised products, convolutions and Transpose.
#include "plugins/cpu/common/products.h"
#include "plugins/cpu/vector/depthwise_pixels.h"
#include "plugins/cpu/vector/gemm_tiles.h"

static product_routines routines = {&vector_gemm, transpose_matrix, depthwise};

VECTOR_KERNEL("MatMul", T_WIDENED, MATMUL(routines), .fuse = matmul_fuse);
VECTOR_KERNEL("BatchMatMulV2", T_WIDENED, MATMUL(routines), .fuse = matmul_fuse);
VECTOR_KERNEL("Einsum", T_WIDENED, EINSUM(routines), .fuse = einsum_fuse);
VECTOR_KERNEL("Conv2D", T_WIDENED, CONV(routines), .fuse = conv_fuse);
VECTOR_KERNEL("DepthwiseConv2dNative", T_WIDENED, CONV(routines), .fuse = conv_fuse);
VECTOR_KERNEL("Conv2DBackpropInput", T_WIDENED, CONV_BACKPROP(routines));
VECTOR_KERNEL("Transpose", SIMD_PICK("T: {float32, int32, uint32}", "T: {float64, int64, uint64}"),
              TRANSPOSE(transpose_matrix));

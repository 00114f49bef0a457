// What all the kernels share. They reach the device only through opdock/vulkan.h.
#ifndef PLUGINS_VULKAN_OPS_LAUNCH_H_
#define PLUGINS_VULKAN_OPS_LAUNCH_H_

#include "opdock/sdk/layout.h"
#include "opdock/sdk/matmul.h"
#include "opdock/sdk/resize.h"
#include "opdock/vulkan.h"
#include "plugins/gpu_common/batch_norm.h"
#include "plugins/gpu_common/einsum.h"
#include "plugins/gpu_common/elementwise.h"
#include "plugins/gpu_common/integers.h"
#include "plugins/gpu_common/movement.h"
#include "plugins/gpu_common/ops.h"
#include "plugins/gpu_common/products.h"
#include "plugins/gpu_common/transformer.h"
#include "plugins/vulkan/kernels/arguments.h"

typedef enum shader_id {
  SHADER_ATTENTION,
  SHADER_BAND,
  SHADER_BATCH_NORM,
  SHADER_CONVOLUTION,
  SHADER_COOPERATIVE_CONVOLUTION,
  SHADER_COOPERATIVE_MATMUL,
  SHADER_COPY,
  SHADER_DEPTHWISE,
  SHADER_ELEMENTWISE,
  SHADER_ELEMENTWISE_SHORT,
  SHADER_GATHER,
  SHADER_MATMUL,
  SHADER_ONE_HOT,
  SHADER_POOL,
  SHADER_REDUCE,
  SHADER_RESIZE,
  SHADER_ROTARY,
  SHADER_ROW_NORM,
  SHADER_ROW_PRODUCT,
  SHADER_SCAN,
  SHADER_SOFTMAX,
  SHADER_TRANSPOSE,
  SHADER_COUNT
} shader_id;

// The most terms that one invocation adds up in one dispatch; a longer sum takes several. Drivers
// cut long shaders short: GPUs by a watchdog, and lavapipe silently after 65,535 iterations.
enum { TERMS_PER_PASS = 8192 };

// The instructions that one term of a sum takes, in a tile of a product and anywhere else. Most of
// them compute addresses.
enum { TILED_TERM_COST = 4, PLAIN_TERM_COST = 128 };

typedef struct vulkan_kernel {
  gpu_epilogue epilogue;  // Of a fused product; otherwise zeros. It must come first.
  const od_vulkan *vulkan;
  od_vulkan_shader *shaders[SHADER_COUNT];  // Loaded on first use.
  uint32_t operation;                       // The shader's OPERATION, if it has several.
  uint32_t fault;                           // Zero if the kernel can raise none.
  union {
    gpu_attention attention;
    gpu_batch_norm batch_norm;
    gpu_einsum einsum;
    float epsilon;
    int64_t one_hot_axis;
    gpu_rotary rotary;
    gpu_scan_plan scan;
    gpu_elementwise elementwise;
    gpu_gather gather;
    od_layout layout;
    od_matmul_attrs matmul;
    od_resize_mode resize_mode;
    od_window window;
  };
} vulkan_kernel;

typedef struct kernel_config {
  uint32_t operation;
  od_status (*read_attrs)(od_node *node, vulkan_kernel *kernel);  // Optional.
} kernel_config;

// `user_data` is a kernel_config.
od_status kernel_create(void *user_data, od_node *node, void **out_kernel);

// Declares a kernel entry. The remaining arguments are fields of od_kernel_def, by name.
#define VULKAN_KERNEL(op, constraints, operation, read_attrs, ...)                            \
  OD_KERNEL(op, OD_DEVICE_VULKAN, constraints, OD_PRIORITY_PORTABLE, .create = kernel_create, \
            .destroy = free, .user_data = &(kernel_config){operation, read_attrs}, __VA_ARGS__)

enum { MAX_OPERANDS = OD_VULKAN_MAX_BINDINGS - 1, MATRIX_CONSTANTS = 5 };

// One dispatch. Binding 0 is the result, the operands follow, and then the fault word if the shader
// has one. A binding that this launch does not use may be null or empty.
typedef struct launch {
  shader_id shader;
  uint32_t operation;
  od_dtype input_dtype;
  uint32_t variant;
  uint32_t operand_count;  // These two are for elementwise.comp only.
  od_dtype first_dtype;
  uint32_t matrices[MATRIX_CONSTANTS];  // For cooperative_tiles.glsl only.
  const od_tensor *result;
  const od_tensor *operands[MAX_OPERANDS];
  const void *constants;
  uint32_t constant_bytes;
  uint64_t cost;  // As in od_vulkan_dispatch.
} launch;

#define PUSH(value) .constants = &(value), .constant_bytes = sizeof(value)

// Bindings are below 2 GiB, so a launch that is accepted had sizes that fit its 32-bit constants.
od_status launch_on_stream(vulkan_kernel *kernel, od_stream *stream, const launch *work,
                           int64_t group_count);

static inline od_status launch_groups(vulkan_kernel *kernel, od_compute *call, const launch *work,
                                      int64_t group_count) {
  return launch_on_stream(kernel, call->stream, work, group_count);
}

// Whether the build has the shader.
bool shader_exists(shader_id id);

static inline bool is_narrow_float(od_dtype dtype) {
  return dtype == OD_FLOAT16 || dtype == OD_BFLOAT16;
}

// With an invocation for each element of the result.
od_status launch_for_each_element(vulkan_kernel *kernel, od_compute *call, const launch *work);

// A vector on the call's stream, which may be released as soon as its last use has been queued.
od_status allocate_temporary(od_compute *call, od_dtype dtype, int64_t count, od_tensor **out);

#endif  // PLUGINS_VULKAN_OPS_LAUNCH_H_

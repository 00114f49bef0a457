// What the host side of every kernel shares. It reaches the device through opdock/cuda.h.
#ifndef PLUGINS_CUDA_OPS_LAUNCH_H_
#define PLUGINS_CUDA_OPS_LAUNCH_H_

#include "opdock/cuda.h"
#include "opdock/sdk/loops.h"
#include "opdock/sdk/state.h"
#include "plugins/cuda/kernels/arguments.h"
#include "plugins/gpu_common/integers.h"
#include "plugins/gpu_common/ops.h"

enum { CUDA_KERNEL_FLAGS = OD_KERNEL_CONCURRENT | OD_KERNEL_CAPTURABLE };

// Declares a kernel entry whose state is one block of memory. The remaining arguments are fields of
// od_kernel_def, by name.
#define CUDA_KERNEL(op, constraints, create_function, compute_function, ...)                  \
  OD_KERNEL(op, OD_DEVICE_CUDA, constraints, OD_PRIORITY_PORTABLE, .create = create_function, \
            .compute = compute_function, .destroy = free, .flags = CUDA_KERNEL_FLAGS, __VA_ARGS__)

// The build compiles each kernels/NAME.cu, and defines NAME_fatbin and NAME_fatbin_bytes.
#define DECLARE_FATBIN(name)             \
  extern const uint64_t name##_fatbin[]; \
  extern const uint64_t name##_fatbin_bytes
#define FATBIN(name) name##_fatbin, name##_fatbin_bytes

typedef struct gpu_module {
  const od_cuda *cuda;
  od_stream *stream;
  od_cuda_module *handle;
} gpu_module;

typedef struct gpu_function {
  const od_cuda *cuda;
  od_cuda_function *handle;
} gpu_function;

// For a Create_fn. Declines a node whose known shapes would fail require_indexable.
od_status module_load(od_node *node, const void *image, uint64_t bytes, gpu_module *out);

// The function whose name is the printf-style `format`.
__attribute__((format(printf, 3, 4))) od_status module_find(const gpu_module *module,
                                                            gpu_function *out, const char *format,
                                                            ...);

// Loads the module, and finds the function OP_DTYPE in it.
od_status function_load(od_node *node, const void *image, uint64_t bytes, const char *op,
                        od_dtype dtype, gpu_function *out);

// Fails if a tensor has more than INT32_MAX elements, or is not aligned to an element. Every
// `compute` starts with this, so the sizes of tensors that are not empty then fit in 32 bits.
od_status require_indexable(const od_compute *call);

// Queues `blocks` x `parts` blocks of BLOCK_THREADS, with the struct from arguments.h that it
// takes.
od_status launch_on_stream(gpu_function function, od_stream *stream, int64_t blocks, int64_t parts,
                           void *args);

static inline od_status launch_blocks(gpu_function function, od_compute *call, int64_t blocks,
                                      int64_t parts, void *args) {
  return launch_on_stream(function, call->stream, blocks, parts, args);
}

static inline od_status launch_threads(gpu_function function, od_compute *call, int64_t threads,
                                       void *args) {
  return launch_blocks(function, call, divide_up(threads, BLOCK_THREADS), 1, args);
}

// Null for an optional input that is left out.
static inline void *address_of(gpu_function function, const od_tensor *tensor) {
  return od_cuda_address(function.cuda, tensor);
}

static inline bool is_aligned(const void *address, uint64_t power_of_two) {
  return ((uintptr_t)address & (power_of_two - 1)) == 0;
}

// Whether `address` is aligned for a vector load of QUAD elements of `dtype`.
static inline bool starts_quad(const void *address, od_dtype dtype) {
  return is_aligned(address, (uint64_t)min_int(QUAD * (int64_t)od_dtype_size(dtype), PACK_BYTES));
}

// The least n for which 2^n is at least `value`.
static inline uint32_t log2_up(int64_t value) {
  return value > 1 ? 64 - (uint32_t)__builtin_clzll((uint64_t)value - 1) : 0;
}

// Sizes a team of neighbouring threads so that each does a few of `loads`. It is at most a block.
team_shape team_for(int64_t loads);

// The blocks that hold `count` teams.
static inline int64_t blocks_for_teams(int64_t count, team_shape team) {
  return divide_up(count, BLOCK_THREADS >> team.size_log2);
}

// `value` is at most INT32_MAX. Nothing may be divided by zero.
divisor divisor_of(int64_t value);

// Fails if there are more than NEST_MAX_RANK axes.
od_status nest_from_loops(const od_loops *loops, nest *out);

#endif  // PLUGINS_CUDA_OPS_LAUNCH_H_

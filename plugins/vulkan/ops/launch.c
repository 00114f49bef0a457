#include "plugins/vulkan/ops/launch.h"

#include <inttypes.h>

#include "opdock/sdk/state.h"
#include "plugins/vulkan/kernels/shaders.h"

_Static_assert(DTYPE_FLOAT32 == OD_FLOAT32, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_INT32 == OD_INT32, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_INT64 == OD_INT64, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_BOOL == OD_BOOL, "the shaders' dtypes are od_dtype");

typedef struct shader_info {
  const shader_code *code;
  const shader_code *subgroup_code;  // Optional.
  uint32_t operand_count;
  bool has_fault_word;
} shader_info;

static const shader_info shader_infos[SHADER_COUNT] = {
    [SHADER_BATCH_NORM] = {&batch_norm_code, NULL, 5, false},
    [SHADER_CONVOLUTION] = {&convolution_code, NULL, 3, false},
    [SHADER_COPY] = {&copy_code, NULL, 1, false},
    [SHADER_ELEMENTWISE] = {&elementwise_code, NULL, 3, true},
    [SHADER_GATHER] = {&gather_code, NULL, 2, true},
    [SHADER_MATMUL] = {&matmul_code, NULL, 3, false},
    [SHADER_POOL] = {&pool_code, NULL, 1, false},
    [SHADER_REDUCE] = {&reduce_code, &reduce_subgroups_code, 2, false},
    [SHADER_RESIZE] = {&resize_code, NULL, 1, false},
    [SHADER_SOFTMAX] = {&softmax_code, &softmax_subgroups_code, 1, false},
    [SHADER_TRANSPOSE] = {&transpose_code, NULL, 1, false},
};

// Declining lets the op fall back to the CPU. A size known only later is refused by the dispatch.
static od_status decline_if_too_large(const od_vulkan *vulkan, od_shape shape, od_dtype dtype) {
  int64_t count;
  OD_TRY(od_shape_count(shape, &count));
  const uint64_t size = od_dtype_size(dtype);
  if (count < 0 || !size || (uint64_t)count <= vulkan->max_binding_bytes / size) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED,
                   "%s%s is more than the %" PRIu64 " bytes that the device binds",
                   od_dtype_name(dtype), od_shape_format(shape).text, vulkan->max_binding_bytes);
}

od_status kernel_create(void *user_data, od_node *node, void **out_kernel) {
  const kernel_config *config = user_data;
  const od_vulkan *vulkan = od_node_extension(node, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION);
  if (!vulkan) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_VULKAN_EXTENSION);
  if (!(vulkan->features & OD_VULKAN_FLOAT_CONTROLS)) {
    return od_errorf(OD_UNIMPLEMENTED, "the device does not preserve NaN and infinity in float32");
  }
  for (int64_t i = 0; i < node->input_count; i++) {
    OD_TRY(decline_if_too_large(vulkan, od_node_input_shape(node, i), node->input_dtypes[i]));
  }
  for (int64_t i = 0; i < node->output_count; i++) {
    OD_TRY(decline_if_too_large(vulkan, od_node_output_shape(node, i), node->output_dtypes[i]));
  }
  vulkan_kernel kernel = {.vulkan = vulkan, .operation = config->operation};
  if (config->read_attrs) OD_TRY(config->read_attrs(node, &kernel));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status load_shader(vulkan_kernel *kernel, od_stream *stream, shader_id id) {
  if (kernel->shaders[id]) return OD_OK;
  const shader_info *info = &shader_infos[id];
  const bool has_subgroups = kernel->vulkan->features & OD_VULKAN_SUBGROUP_ARITHMETIC;
  const shader_code *code = has_subgroups && info->subgroup_code ? info->subgroup_code : info->code;
  return kernel->vulkan->load_shader(stream, code->words, code->bytes,
                                     1 + info->operand_count + info->has_fault_word,
                                     &kernel->shaders[id]);
}

// Lines are short, because the last one is filled up with spare groups.
static uint32_t groups_per_line(const od_vulkan *vulkan) {
  return (uint32_t)min_int(vulkan->max_group_counts[0], 256);
}

static void spread_groups(const od_vulkan *vulkan, int64_t count, uint32_t *out_counts) {
  const int64_t limits[] = {groups_per_line(vulkan), vulkan->max_group_counts[1], UINT32_MAX};
  for (int axis = 0; axis < 3; axis++) {
    out_counts[axis] = (uint32_t)min_int(count, limits[axis]);
    count = divide_up(count, limits[axis]);
  }
}

od_status launch_on_stream(vulkan_kernel *kernel, od_stream *stream, const launch *work,
                           int64_t group_count) {
  if (group_count == 0) return OD_OK;
  OD_TRY(load_shader(kernel, stream, work->shader));
  // The result stands in for what is unused, since that adds no conflict with other work.
  const od_span result = work->result->span;
  const uint32_t operand_count = shader_infos[work->shader].operand_count;
  od_vulkan_binding bindings[1 + MAX_OPERANDS + 1] = {{result, true}};
  for (uint32_t i = 0; i < operand_count; i++) {
    const od_tensor *operand = work->operands[i];
    bindings[1 + i] =
        (od_vulkan_binding){operand && operand->count ? operand->span : result, false};
  }
  bindings[1 + operand_count] =
      (od_vulkan_binding){kernel->fault ? kernel->vulkan->fault_word(stream) : result, true};
  const uint32_t specialisation[] = {
      work->operation,     (uint32_t)work->input_dtype,     (uint32_t)work->result->dtype,
      work->variant,       groups_per_line(kernel->vulkan), kernel->vulkan->max_group_counts[1],
      work->operand_count, (uint32_t)work->first_dtype};
  od_vulkan_dispatch dispatch = {.struct_size = sizeof dispatch,
                                 .shader = kernel->shaders[work->shader],
                                 .bindings = bindings,
                                 .push_constants = work->constants,
                                 .push_bytes = work->constant_bytes,
                                 .constant_count = sizeof specialisation / sizeof *specialisation,
                                 .constants = specialisation,
                                 .cost = work->cost};
  spread_groups(kernel->vulkan, group_count, dispatch.group_counts);
  return kernel->vulkan->dispatch(stream, &dispatch);
}

od_status launch_for_each_element(vulkan_kernel *kernel, od_compute *call, const launch *work) {
  return launch_groups(kernel, call, work, divide_up(work->result->count, GROUP_SIZE));
}

od_status allocate_temporary(od_compute *call, od_dtype dtype, int64_t count, od_tensor **out) {
  return call->host->tensor_allocate(call->stream, dtype, od_shape_of(1, &count), out);
}

#include "plugins/vulkan/ops/launch.h"

#include <inttypes.h>

#include "opdock/sdk/state.h"
#include "plugins/vulkan/kernels/shaders.h"

_Static_assert(DTYPE_FLOAT32 == OD_FLOAT32, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_INT32 == OD_INT32, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_INT64 == OD_INT64, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_BOOL == OD_BOOL, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_FLOAT16 == OD_FLOAT16, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_BFLOAT16 == OD_BFLOAT16, "the shaders' dtypes are od_dtype");
_Static_assert(DTYPE_UINT16 == OD_UINT16, "the shaders' dtypes are od_dtype");

typedef struct shader_info {
  const shader_code *code;
  uint32_t operand_count;
  uint32_t written_count;  // The last operands may be results too.
  bool has_fault_word;
  bool only_moves;                   // So the 16-bit floats keep their bits, and share a pipeline.
  const shader_code *subgroup_code;  // Optional.
} shader_info;

static const shader_info shader_infos[SHADER_COUNT] = {
    [SHADER_ATTENTION] = {&attention_code, 7, .written_count = 2},
    [SHADER_BAND] = {&band_code, 1, .only_moves = true},
    [SHADER_BATCH_NORM] = {&batch_norm_code, .operand_count = 5},
    [SHADER_CONVOLUTION] = {&convolution_code, .operand_count = 4},
    [SHADER_COOPERATIVE_CONVOLUTION] = {&convolution_cooperative_code, .operand_count = 4},
    [SHADER_COOPERATIVE_MATMUL] = {&matmul_cooperative_code, .operand_count = 4},
    [SHADER_COPY] = {&copy_code, 1, .only_moves = true},
    [SHADER_DEPTHWISE] = {&depthwise_code, .operand_count = 4},
    [SHADER_ELEMENTWISE] = {&elementwise_code, 3, .has_fault_word = true},
    [SHADER_ELEMENTWISE_SHORT] = {&elementwise_short_code, 3, .has_fault_word = true},
    [SHADER_GATHER] = {&gather_code, 2, .has_fault_word = true, .only_moves = true},
    [SHADER_MATMUL] = {&matmul_code, .operand_count = 4},
    [SHADER_ONE_HOT] = {&one_hot_code, 3, .only_moves = true},
    [SHADER_POOL] = {&pool_code, .operand_count = 1},
    [SHADER_REDUCE] = {&reduce_code, 2, .subgroup_code = &reduce_subgroups_code},
    [SHADER_RESIZE] = {&resize_code, .operand_count = 1},
    [SHADER_ROTARY] = {&rotary_code, 4, .has_fault_word = true},
    [SHADER_ROW_NORM] = {&row_norm_code, 5, .written_count = 2,
                         .subgroup_code = &row_norm_subgroups_code},
    [SHADER_ROW_PRODUCT] = {&row_product_code, .operand_count = 4},
    [SHADER_SCAN] = {&scan_code, 2, .written_count = 1},
    [SHADER_SOFTMAX] = {&softmax_code, 1, .subgroup_code = &softmax_subgroups_code},
    [SHADER_TRANSPOSE] = {&transpose_code, 1, .only_moves = true},
};

bool shader_exists(shader_id id) { return shader_infos[id].code->bytes > 0; }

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

static uint32_t dtype_for(const shader_info *info, od_dtype dtype) {
  return (uint32_t)(info->only_moves && is_narrow_float(dtype) ? OD_UINT16 : dtype);
}

od_status launch_on_stream(vulkan_kernel *kernel, od_stream *stream, const launch *work,
                           int64_t group_count) {
  if (group_count == 0) return OD_OK;
  OD_TRY(load_shader(kernel, stream, work->shader));
  const shader_info *info = &shader_infos[work->shader];
  // The result stands in for what is unused, since that adds no conflict with other work.
  const od_span result = od_vulkan_bind(kernel->vulkan, stream, work->result, true).span;
  od_vulkan_binding bindings[1 + MAX_OPERANDS + 1] = {{result, true}};
  for (uint32_t i = 0; i < info->operand_count; i++) {
    const od_tensor *operand = work->operands[i];
    const bool is_used = operand && operand->count;
    bindings[1 + i] = (od_vulkan_binding){is_used ? operand->span : result,
                                          i + info->written_count >= info->operand_count};
  }
  bindings[1 + info->operand_count] =
      (od_vulkan_binding){kernel->fault ? kernel->vulkan->fault_word(stream) : result, true};
  const uint32_t *matrices = work->matrices;
  const uint32_t specialisation[] = {work->operation,
                                     dtype_for(info, work->input_dtype),
                                     dtype_for(info, work->result->dtype),
                                     work->variant,
                                     groups_per_line(kernel->vulkan),
                                     kernel->vulkan->max_group_counts[1],
                                     work->operand_count,
                                     (uint32_t)work->first_dtype,
                                     matrices[0],
                                     matrices[1],
                                     matrices[2],
                                     matrices[3],
                                     matrices[4]};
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

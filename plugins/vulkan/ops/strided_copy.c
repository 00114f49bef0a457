#include "plugins/vulkan/ops/strided_copy.h"

#include "plugins/gpu_common/strided_copy.h"
#include "plugins/vulkan/device/stream.h"
#include "plugins/vulkan/ops/nest.h"

typedef struct copy_job {
  vulkan_kernel kernel;
  od_stream stream;  // The extension reads only its handle.
  uint64_t alignment;
} copy_job;

// The span as a tensor that starts earlier, where the device can bind it without a copy.
static od_tensor bindable_units(od_span span, uint64_t alignment, od_dtype dtype) {
  const uint64_t skipped = span.offset % alignment;
  const od_span whole = {span.handle, span.offset - skipped, span.length + skipped};
  return (od_tensor){
      .dtype = dtype, .count = (int64_t)(whole.length / od_dtype_size(dtype)), .span = whole};
}

static od_status launch_piece(void *user_data, const gpu_copy_piece *piece) {
  copy_job *job = user_data;
  const bool has_words = piece->unit_bytes == sizeof(uint32_t);
  const od_dtype dtype = has_words ? OD_INT32 : OD_BOOL;
  const int64_t size = (int64_t)od_dtype_size(dtype), parts = piece->unit_bytes / size;
  const od_tensor source = bindable_units(piece->source, job->alignment, dtype);
  const od_tensor target = bindable_units(piece->target, job->alignment, dtype);
  // The shader moves words or bytes, so a unit of two bytes takes one more axis.
  od_loops loops;
  od_loops_init(&loops);
  for (int64_t axis = 0; axis < piece->loops.rank; axis++) {
    const int64_t *strides = piece->loops.strides[axis];
    od_loops_append(&loops, piece->loops.dims[axis], strides[OD_COPY_SOURCE] * parts,
                    strides[OD_COPY_TARGET] * parts, 0);
  }
  od_loops_append(&loops, parts, 1, 1, 0);
  nest_walk walk;
  nest_begin(&walk, &loops, NEST_AXES, (int64_t)(piece->source.offset % job->alignment) / size,
             (int64_t)(piece->target.offset % job->alignment) / size);
  const launch work = {.shader = SHADER_COPY,
                       .operation = has_words ? COPY_ELEMENTS : COPY_BYTES,
                       .input_dtype = dtype,
                       .variant = walk.rank,
                       .result = &target,
                       .operands = {&source},
                       PUSH(walk.constants)};
  while (nest_next(&walk)) {
    OD_TRY(launch_on_stream(&job->kernel, &job->stream, &work, nest_group_count(&walk)));
  }
  return OD_OK;
}

od_status strided_copy_queue(void *device, void *stream, const od_strided_copy *copy) {
  const vulkan_device *self = device;
  const od_vulkan *vulkan = &self->extension;
  copy_job job = {.kernel.vulkan = vulkan,
                  .stream.handle = stream,
                  .alignment = align_up(self->binding_alignment, sizeof(uint32_t))};
  // Every shader of the plugin declares the float controls.
  if (!(vulkan->features & OD_VULKAN_FLOAT_CONTROLS) ||
      vulkan->max_binding_bytes < 2 * job.alignment) {
    return od_errorf(OD_UNIMPLEMENTED, "the device cannot run the copy shader");
  }
  const gpu_copy_limits limits = {sizeof(uint32_t), NEST_AXES - 1,
                                  vulkan->max_binding_bytes - job.alignment};
  return gpu_copy_strided(copy, limits, launch_piece, &job);
}

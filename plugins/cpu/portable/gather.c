#include "opdock/sdk/gather.h"

#include <inttypes.h>

#include "opdock/sdk/state.h"
#include "plugins/cpu/portable/cast.h"
#include "plugins/cpu/portable/items.h"

static od_status bad_index(int64_t position, int64_t index, int64_t limit) {
  return od_errorf(OD_INVALID_ARGUMENT,
                   "element %" PRId64 " of indices is %" PRId64 ", which is not in [0, %" PRId64
                   ")",
                   position, index, limit);
}

typedef struct gather_job {
  od_gather geometry;
  const int64_t *indices;
  const char *params;
  char *output;
  int64_t slice_bytes;
} gather_job;

static void gather_slices(void *user_data, int64_t begin, int64_t end, int64_t worker,
                          void *scratch) {
  (void)worker, (void)scratch;
  const gather_job *job = user_data;
  const int64_t picks = job->geometry.picks, bytes = job->slice_bytes;
  for (int64_t row = begin / picks, pick = begin % picks, item = begin; item < end;
       row++, pick = 0) {
    const int64_t *indices = job->indices + row / job->geometry.outer * picks;
    const char *params = job->params + row * job->geometry.limit * bytes;
    for (; pick < picks && item < end; pick++, item++) {
      copy_item(job->output + item * bytes, params + indices[pick] * bytes, bytes);
    }
  }
}

// Gather has no state: its axis and batch_dims are zero.
static od_status compute_gather(void *kernel, od_compute *call) {
  const od_tensor *params = call->inputs[0], *indices = call->inputs[1];
  gather_job job = {.params = params->data, .output = call->outputs[0]->data};
  OD_TRY(od_gather_resolve(od_tensor_shape(params), od_tensor_shape(indices),
                           kernel ? od_tensor_int(call->inputs[2], 0) : 0,
                           kernel ? *(const int64_t *)kernel : 0, &job.geometry));
  const void *wide;
  OD_TRY(cast_to_scratch(call, indices, OD_INT64, &wide));
  job.indices = wide;
  for (int64_t i = 0; i < indices->count; i++) {
    if (job.indices[i] < 0 || job.indices[i] >= job.geometry.limit) {
      return bad_index(i, job.indices[i], job.geometry.limit);
    }
  }
  job.slice_bytes = job.geometry.inner * (int64_t)od_dtype_size(params->dtype);
  return od_compute_parallel_for(call, indices->count * job.geometry.outer,
                                 grain_for_bytes(job.slice_bytes), 0, gather_slices, &job);
}

static od_status create_gather_v2(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const int64_t batch_dims = od_node_int(node, "batch_dims");
  return od_kernel_from_state(&batch_dims, sizeof batch_dims, out_kernel);
}

OD_KERNEL("Gather", OD_DEVICE_CPU, "Tparams: {plain, float8, string}", OD_PRIORITY_PORTABLE,
          .compute = compute_gather, .flags = OD_KERNEL_CONCURRENT);

OD_KERNEL("GatherV2", OD_DEVICE_CPU, "Tparams: {plain, float8, string}", OD_PRIORITY_PORTABLE,
          .compute = compute_gather, .create = create_gather_v2, .destroy = free,
          .flags = OD_KERNEL_CONCURRENT, .host_memory = "axis");

typedef struct gather_nd_job {
  const od_tensor *params;
  const int64_t *indices;
  char *output;
  int64_t depth;
  int64_t slice_bytes;
} gather_nd_job;

// A position outside the params picks zeros.
static void gather_positions(void *user_data, int64_t begin, int64_t end, int64_t worker,
                             void *scratch) {
  (void)worker, (void)scratch;
  const gather_nd_job *job = user_data;
  const int64_t bytes = job->slice_bytes, *dims = job->params->dims;
  for (int64_t pick = begin; pick < end; pick++) {
    const int64_t *position = job->indices + pick * job->depth;
    int64_t slice = 0, axis = 0;
    for (; axis < job->depth && position[axis] >= 0 && position[axis] < dims[axis]; axis++) {
      slice = slice * dims[axis] + position[axis];
    }
    if (axis == job->depth) {
      copy_item(job->output + pick * bytes, (const char *)job->params->data + slice * bytes, bytes);
    } else {
      memset(job->output + pick * bytes, 0, (size_t)bytes);
    }
  }
}

static od_status compute_gather_nd(void *kernel, od_compute *call) {
  const bool ignores_bad_indices = *(const bool *)kernel;
  const od_tensor *params = call->inputs[0], *indices = call->inputs[1];
  od_gather_nd geometry;
  OD_TRY(od_gather_nd_resolve(od_tensor_shape(params), od_tensor_shape(indices), &geometry));
  const void *wide;
  OD_TRY(cast_to_scratch(call, indices, OD_INT64, &wide));
  gather_nd_job job = {params, wide, call->outputs[0]->data, geometry.depth,
                       geometry.inner * (int64_t)od_dtype_size(params->dtype)};
  for (int64_t row = 0; !ignores_bad_indices && row < indices->count; row += job.depth) {
    for (int64_t axis = 0; axis < job.depth; axis++) {
      const int64_t index = job.indices[row + axis];
      if (index < 0 || index >= params->dims[axis]) {
        return bad_index(row + axis, index, params->dims[axis]);
      }
    }
  }
  return od_compute_parallel_for(call, geometry.picks, grain_for_bytes(job.slice_bytes), 0,
                                 gather_positions, &job);
}

static od_status create_gather_nd(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  bool ignores_bad_indices;
  OD_TRY(od_gather_nd_read_policy(node, &ignores_bad_indices));
  return od_kernel_from_state(&ignores_bad_indices, sizeof ignores_bad_indices, out_kernel);
}

OD_KERNEL("GatherNd", OD_DEVICE_CPU, "Tparams: {plain, float8, string}", OD_PRIORITY_PORTABLE,
          .compute = compute_gather_nd, .create = create_gather_nd, .destroy = free,
          .flags = OD_KERNEL_CONCURRENT);

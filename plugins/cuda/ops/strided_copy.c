#include "plugins/cuda/ops/strided_copy.h"

#include "plugins/cuda/device/stream.h"
#include "plugins/cuda/ops/launch.h"
#include "plugins/gpu_common/strided_copy.h"

DECLARE_FATBIN(movement);

_Static_assert(1 << (COPY_UNIT_SIZES - 1) == PACK_BYTES, "each unit has a function");

// Two threads may both look a function up, and then store the same one.
static od_status find_copy(od_stream *stream, uint32_t unit_bytes, gpu_function *out) {
  cuda_device *device = ((cuda_stream *)stream->handle)->device;
  _Atomic(od_cuda_function *) *cached = &device->copy_functions[log2_up(unit_bytes)];
  *out = (gpu_function){&device->extension, atomic_load(cached)};
  if (out->handle) return OD_OK;
  gpu_module module = {&device->extension, stream, NULL};
  OD_TRY(module.cuda->load_module(stream, FATBIN(movement), &module.handle));
  OD_TRY(module_find(&module, out, "strided_copy_%u", unit_bytes));
  atomic_store(cached, out->handle);
  return OD_OK;
}

static od_status launch_piece(void *stream, const gpu_copy_piece *piece) {
  gpu_function copy;
  OD_TRY(find_copy(stream, piece->unit_bytes, &copy));
  copy_args args = {.source = copy.cuda->address(piece->source),
                    .target = copy.cuda->address(piece->target)};
  OD_TRY(nest_from_loops(&piece->loops, &args.positions));
  const int64_t threads = divide_up(piece->loops.count, COPY_UNITS_PER_THREAD);
  return launch_on_stream(copy, stream, divide_up(threads, BLOCK_THREADS), 1, &args);
}

od_status strided_copy_queue(void *device, void *stream, const od_strided_copy *copy) {
  (void)device;
  od_stream visible = {.handle = stream};  // The extension reads nothing else of it.
  return gpu_copy_strided(copy, (gpu_copy_limits){PACK_BYTES, NEST_MAX_RANK, INT32_MAX},
                          launch_piece, &visible);
}

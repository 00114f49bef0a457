// Dropping references to tensors, and freeing what the last one held.
#include "core/base/host_memory.h"
#include "core/device/stream.h"
#include "core/tensor/budget.h"
#include "core/tensor/page_out.h"

// An object may hold tensors that hold objects, to any depth. Past this depth they are queued, and
// destroyed by the outermost release, so that the stack stays small.
enum { DEEPEST_NESTED_DESTROY = 8 };

static THREAD_LOCAL uint32_t destroy_depth;
static THREAD_LOCAL core_tensor *queued_objects;

static void destroy_object(core_tensor *tensor) {
  if (destroy_depth == DEEPEST_NESTED_DESTROY) {
    tensor->next_to_destroy = queued_objects;
    queued_objects = tensor;
    return;
  }
  destroy_depth++;
  while (tensor) {
    owner *maker = tensor->owner;
    owner_clean_up(maker, tensor->release, tensor->backing);
    if (maker) atomic_fetch_sub_explicit(&maker->live_objects, 1, memory_order_relaxed);
    owner_release(maker);
    free(tensor);
    tensor = destroy_depth == 1 ? queued_objects : NULL;
    if (tensor) queued_objects = tensor->next_to_destroy;
  }
  destroy_depth--;
}

static void return_borrowed_memory(core_tensor *tensor) {
  od_stream *stream = tensor->visible.stream;
  if (stream && device_is_inherited(stream_core(stream)->device)) return;
  // The lender may free or reuse the memory at once, so queued work must be done with it.
  if (stream && tensor->release) od_status_free(stream_drain(stream));
  owner_clean_up(tensor->owner, tensor->release, tensor->backing);
  owner_release(tensor->owner);
}

// Returns the root of a view, whose reference the view held; or null.
static core_tensor *destroy(core_tensor *tensor) {
  if (tensor->storage == STORAGE_OBJECT) {
    destroy_object(tensor);
    return NULL;
  }
  core_tensor *root = tensor->storage == STORAGE_VIEW ? tensor->backing : NULL;
  od_stream *stream = tensor->visible.stream;
  if (tensor->storage == STORAGE_DEVICE && tensor->backing) stream_free(stream, tensor->backing);
  if (tensor->storage == STORAGE_BORROWED) return_borrowed_memory(tensor);
  if (tensor->storage == STORAGE_PLACED) tensor->release(tensor->backing);
  if (tensor->large_bytes) {
    const int64_t counted = (int64_t)(tensor->large_bytes - undo_page_out(tensor));
    host_memory_count(-counted, -counted);
  }
  if (stream) fault_record_release(atomic_load(&tensor->faults));
  if (!root) stream_release(stream);
  if (tensor->budget) budget_release(tensor->budget, tensor->charged_bytes);
  arena_free(&tensor->string_bytes);
  free(tensor);
  return root;
}

__attribute__((noinline)) static void release_in_general(core_tensor *core) {
  while (core && refcount_drop(&core->references)) core = destroy(core);
}

void od_tensor_release(od_tensor *tensor) {
  core_tensor *core = tensor_core(tensor);
  if (!core) return;
  if (core->storage == STORAGE_HOST && !core->budget && !core->large_bytes &&
      !core->string_bytes.cleanups && refcount_is_one(&core->references)) {
    free(core);
  } else {
    release_in_general(core);
  }
}

static void release_untyped(void *tensor) { od_tensor_release(tensor); }

od_status tensor_release_with(arena *memory, od_tensor *tensor) {
  return arena_defer(memory, release_untyped, tensor);
}

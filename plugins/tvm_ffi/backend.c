#include "plugins/tvm_ffi/backend.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum { WORKSPACE_ALIGNMENT = 64 };

// Null inside a task, which must not call the host, and when another host calls the same library.
static _Thread_local backend *current;

// TVM's TVMParallelGroupEnv and FTVMParallelLambda.
typedef struct task_group {
  void *barrier;
  int32_t task_count;
} task_group;
typedef int (*task_body)(int task, task_group *group, void *closure);

static void keep_error(backend *self, od_status error) {
  od_status none = OD_OK;
  if (error && !atomic_compare_exchange_strong(&self->error, &none, error)) od_status_free(error);
}

typedef struct parallel_loop {
  backend *services;
  task_body body;
  task_group group;
  void *closure;
} parallel_loop;

// An error is raised on the task's own thread.
static void run_tasks(void *untyped, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker, (void)scratch;
  parallel_loop *loop = untyped;
  for (int64_t task = begin; task < end; task++) {
    keep_error(loop->services, runtime_check(loop->services->kernel->section->runtime,
                                             loop->body((int)task, &loop->group, loop->closure)));
  }
}

// The host does not promise to run tasks at once, so a library with barriers gets a single task.
static int launch(task_body body, void *closure, int task_count) {
  backend *self = current;
  if (!self || self->kernel->section->has_barriers) return body(0, &(task_group){NULL, 1}, closure);
  parallel_loop loop = {
      self,
      body,
      {NULL, task_count > 0 ? task_count : (int32_t)od_compute_thread_count(self->call)},
      closure};
  current = NULL;
  keep_error(self,
             od_compute_parallel_for(self->call, loop.group.task_count, 1, 0, run_tasks, &loop));
  current = self;
  return self->error ? -1 : 0;
}

static int pass_barrier(int task, task_group *group) {
  (void)task, (void)group;
  return 0;
}

static od_status add_block(backend *self, workspace *added) {
  if (added->device_type == kDLCPU)
    return od_compute_scratch(self->call, added->bytes, &added->memory);
  od_span span;
  OD_TRY(od_compute_workspace(self->call, added->bytes, &span));
  added->memory = self->kernel->cuda->address(span);
  return OD_OK;
}

// The host's memory lasts until the call ends, so a block that is freed is used again.
static void *allocate_workspace(int device_type, int device, uint64_t bytes, int dtype_code,
                                int dtype_bits) {
  (void)device, (void)dtype_code, (void)dtype_bits;
  backend *self = current;
  for (int i = 0; self && i < self->block_count; i++) {
    workspace *each = &self->blocks[i];
    if (each->is_in_use || each->device_type != device_type || each->bytes < bytes) continue;
    each->is_in_use = true;
    return each->memory;
  }
  if (!self || self->block_count == MAX_WORKSPACES) {
    const size_t padded = (bytes / WORKSPACE_ALIGNMENT + 1) * WORKSPACE_ALIGNMENT;
    return device_type == kDLCPU && padded > bytes ? aligned_alloc(WORKSPACE_ALIGNMENT, padded)
                                                   : NULL;
  }
  workspace added = {NULL, bytes ? bytes : 1, device_type, true};
  keep_error(self, add_block(self, &added));
  if (added.memory) self->blocks[self->block_count++] = added;
  return added.memory;
}

static int free_workspace(int device_type, int device, void *memory) {
  (void)device;
  for (int i = 0; current && i < current->block_count; i++) {
    if (current->blocks[i].memory != memory) continue;
    current->blocks[i].is_in_use = false;
    return 0;
  }
  if (device_type == kDLCPU) free(memory);
  return 0;
}

void backend_install(void *library) {
  typedef void (*any_function)(void);
  const struct {
    const char *name;
    any_function function;
  } hooks[] = {{"__TVMBackendParallelLaunch", (any_function)launch},
               {"__TVMBackendParallelBarrier", (any_function)pass_barrier},
               {"__TVMBackendAllocWorkspace", (any_function)allocate_workspace},
               {"__TVMBackendFreeWorkspace", (any_function)free_workspace}};
  for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++) {
    any_function *slot = (any_function *)dlsym(library, hooks[i].name);
    if (slot && *slot != hooks[i].function) *slot = hooks[i].function;
  }
}

void backend_begin(backend *self, const kernel *source, od_compute *call) {
  self->kernel = source;
  self->call = call;
  self->block_count = 0;
  atomic_init(&self->error, OD_OK);
  current = self;
}

od_status backend_end(backend *self, int outcome) {
  current = NULL;
  keep_error(self, runtime_check(self->kernel->section->runtime, outcome));
  return self->error;
}

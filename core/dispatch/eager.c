#include "core/dispatch/eager.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/device/stream.h"
#include "core/dispatch/fast_path.h"
#include "core/dispatch/op_call.h"
#include "core/dispatch/select.h"

static int compare_attr_names(const void *a, const void *b) {
  return strcmp(((const od_attr *)a)->name, ((const od_attr *)b)->name);
}

// The bound attributes stand for those that were given, so that neither their order nor a default
// that is spelled out makes a second state. Notes, such as the label, are not bound.
static od_status append_state_key(arena *memory, const od_op_call *call, const bound_node *node,
                                  text *key) {
  const od_attr op_name = od_attr_int(node->op->schema.name, (intptr_t)call->stream);
  OD_TRY(attr_append_key(&op_name, key));
  for (int64_t i = 0; i < node->op->schema.attr_count; i++) {
    OD_TRY(attr_append_key(&node->attrs[i], key));
  }
  if (node->is_absent) {
    const od_attr absent = od_attr_list("", OD_ATTR_BOOL, node->input_count, node->is_absent);
    OD_TRY(attr_append_key(&absent, key));
  }
  od_attr *given;
  OD_TRY(attrs_copy(memory, call->attrs, call->attr_count, &given));
  qsort(given, (size_t)call->attr_count, sizeof *given, compare_attr_names);
  for (int64_t i = 0; i < call->attr_count; i++) {
    if (given[i].name[0] == '_') OD_TRY(attr_append_key(&given[i], key));
  }
  return OD_OK;
}

static od_status make_state_key(shared_kernel *made, const od_op_call *call,
                                const bound_node *node) {
  arena temporary = {0};
  text key = {0};
  od_status status = append_state_key(&temporary, call, node, &key);
  if (!status) made->state_key = arena_text(&made->memory, key.chars);
  text_free(&key);
  arena_free(&temporary);
  return status || made->state_key ? status : od_out_of_memory();
}

// The node is for any shapes, so that one kernel serves every call with these dtypes.
static od_status bind_for_dtypes(const eager_state *self, arena *memory, const od_op_call *call,
                                 const od_tensor *const *inputs, int64_t input_count,
                                 bound_node *out_node) {
  od_tensor_spec *specs = ARENA_NEW(memory, od_tensor_spec, input_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) {
    specs[i] = (od_tensor_spec){call_input_dtype(inputs[i]), od_shape_unknown(), NULL};
  }
  OD_TRY(op_call_bind(self->dispatcher, memory, call, specs, input_count, out_node));
  out_node->store = self->store;
  return OD_OK;
}

// Makes the kernel in `*chosen`, or replaces that reference by one to the kernel that holds the
// call's state.
static od_status choose_kernel(const eager_state *self, const od_op_call *call,
                               const bound_node *node, shared_kernel **chosen,
                               uint64_t *out_generation) {
  shared_kernel *made = *chosen;
  shared_kernel *kept = NULL;
  if (op_may_hold_state(node->op)) {
    OD_TRY(make_state_key(made, call, node));
    OD_TRY(kernel_cache_find_stateful(self->cache, made->state_key, &kept));
  }
  const kernel_request request = {.node = node,
                                  .stream = call->stream,
                                  .flags = call->flags,
                                  .existing = kept ? kept->kernel : NULL,
                                  .out_generation = out_generation};
  kernel *selected;
  od_status status = select_kernel(self->dispatcher, &made->memory, &request, &selected);
  const bool is_reused = !status && kept && selected == kept->kernel;
  if (is_reused) *chosen = kept;
  shared_kernel_release(is_reused ? made : kept);
  if (status || is_reused) return status;
  made->kernel = selected;
  // Without a Create_fn, a kernel has nowhere to keep state.
  return made->state_key && selected->entry->def.create
             ? kernel_cache_keep_stateful(self->cache, chosen)
             : OD_OK;
}

// Gives a new reference, even on failure, unless it is null.
__attribute__((noinline)) static od_status find_or_make_kernel(
    const eager_state *self, const od_op_call *call, const uint64_t *hash,
    const od_tensor *const *inputs, int64_t input_count, shared_kernel **out_kernel) {
  arena memory = {0};
  shared_kernel *made = *out_kernel = ARENA_NEW(&memory, shared_kernel, 1);
  if (!made) return od_out_of_memory();
  *made = (shared_kernel){.references = 1, .stream = stream_retain(call->stream), .memory = memory};
  bound_node node;
  OD_TRY(bind_for_dtypes(self, &made->memory, call, inputs, input_count, &node));
  uint64_t generation = 0;
  OD_TRY(node_error(call->op, call->op, choose_kernel(self, call, &node, out_kernel, &generation)));
  if (hash)
    kernel_cache_add_call(self->cache, *hash, call, inputs, input_count, *out_kernel, generation);
  return OD_OK;
}

static inline od_status run_kernel(const kernel *chosen, const od_tensor *const *inputs,
                                   int64_t input_count, od_tensor **outputs,
                                   int64_t *output_count) {
  const int64_t room = *output_count;
  const int64_t count = *output_count = chosen->node.output_count;
  if (room < count) {
    return kernel_error(
        chosen,
        od_errorf(OD_OUT_OF_RANGE, "it has %" PRId64 " outputs, but there is room for %" PRId64,
                  count, room));
  }
  // The first is apart because a compiler turns the loop into a call of memset.
  if (count) outputs[0] = NULL;
  for (int64_t i = 1; i < count; i++) outputs[i] = NULL;
  return kernel_run(chosen, inputs, input_count, outputs, &(const call_options){0});
}

od_status eager_run(const eager_state *self, const od_op_call *call, const od_tensor *const *inputs,
                    int64_t input_count, od_tensor **outputs, int64_t *output_count) {
  od_op_call widened;
  if (!call || call->struct_size < sizeof *call || call->flags & ~KNOWN_CALL_FLAGS) {
    OD_TRY(op_call_read(call, &widened));
    call = &widened;
  }
  if ((uint64_t)input_count > MAX_NODE_TENSORS) return op_call_check_input_count(input_count);
  uint64_t hash;
  const bool has_hash = call_table_hash(call, inputs, input_count, &hash);
  const dispatch_section section = dispatch_enter(self->dispatcher);
  const kernel *chosen =
      has_hash ? call_table_find(&self->cache->calls, hash, call, inputs, input_count) : NULL;
  shared_kernel *held = NULL;
  od_status status = OD_OK;
  if (!chosen) {
    status = find_or_make_kernel(self, call, has_hash ? &hash : NULL, inputs, input_count, &held);
    if (!status) chosen = held->kernel;
  }
  if (!status) status = run_kernel(chosen, inputs, input_count, outputs, output_count);
  if (held) shared_kernel_release(held);
  return dispatch_leave(section, status);
}

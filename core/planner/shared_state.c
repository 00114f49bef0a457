#include "core/planner/shared_state.h"

#include <inttypes.h>

#include "core/op/attr.h"
#include "core/op/node_view.h"
#include "core/tensor/store.h"
#include "core/tensor/tensor.h"

// The object of a resource in the store.
typedef struct stored_kernel {
  kernel *kernel;
  arena memory;  // Holds all of this.
} stored_kernel;

static void destroy_stored(void *self) { arena_free(&((stored_kernel *)self)->memory); }

static const od_object_type stored_kernel_type = {sizeof(od_object_type), "opdock.kernel",
                                                  destroy_stored, NULL};

// The same node in memory of its own, and for any shapes, since other sessions may feed others.
static od_status generalize(arena *memory, const bound_node *node, bound_node *out_node) {
  const int64_t attr_count = node->op->schema.attr_count;
  const char *name = arena_text(memory, node->name);
  od_tensor_spec *inputs = ARENA_NEW(memory, od_tensor_spec, node->input_count);
  if (!name || !inputs) return od_out_of_memory();
  for (int64_t i = 0; i < node->input_count; i++) {
    inputs[i] = od_spec_like(NULL);
    if (node_has_input(node, i)) inputs[i].dtype = node->input_dtypes[i];
  }
  od_attr *attrs;
  OD_TRY(attrs_copy(memory, node->attrs, attr_count, &attrs));
  OD_TRY(node_bind(memory, node->op, name, attrs, attr_count, inputs, node->input_count, out_node));
  out_node->store = node->store;
  out_node->label = arena_text(memory, node->label);
  return out_node->label ? node_infer_shapes(memory, out_node) : od_out_of_memory();
}

// The key names the kernel's entry and op by address, so that a reload leads to a new state.
static od_status append_key(const draft_step *step, const kernel *made, text *key) {
  char addresses[128];
  const int length =
      snprintf(addresses, sizeof addresses, "kernel %" PRIx64 " %p %p %p ", step->body_hash,
               (void *)made->entry, (void *)made->node.op, (void *)made->stream);
  OD_TRY(text_append_bytes(key, addresses, (size_t)length));
  for (int64_t i = 0; i < made->node.op->schema.attr_count; i++) {
    OD_TRY(attr_append_key(&made->node.attrs[i], key));
  }
  return text_append_bytes(key, made->node.name, strlen(made->node.name));
}

// Makes a kernel in `offered`, and gives the resource that the store has for the node: that one, or
// an earlier session's.
static od_status offer_to_store(draft *self, const draft_step *step, kernel_request request,
                                od_tensor *offered, od_tensor **out_resource) {
  stored_kernel *made = offered->data;
  bound_node general;
  OD_TRY(generalize(&made->memory, &step->node, &general));
  request.node = &general;
  OD_TRY(select_kernel(self->dispatcher, &made->memory, &request, &made->kernel));
  text key = {0};
  od_status status = append_key(step, made->kernel, &key);
  if (!status) status = store_share(self->store, key.chars, offered, out_resource);
  text_free(&key);
  return status;
}

od_status find_shared_kernel(draft *self, const draft_step *step, const kernel_request *request,
                             kernel **out_kernel) {
  *out_kernel = NULL;
  if (!op_may_hold_state(step->node.op)) return OD_OK;
  entry_choice choice;
  OD_TRY(select_entry(self->dispatcher, request, &choice));
  const kernel_entry *entry = choice.entry;
  if (!entry || !entry->def.create) return OD_OK;

  arena memory = {0};
  stored_kernel *made = ARENA_NEW(&memory, stored_kernel, 1);
  if (!made) return od_out_of_memory();
  made->memory = memory;
  od_tensor *offered;
  od_tensor *kept = NULL;
  OD_TRY(tensor_wrap_object(OD_RESOURCE, &stored_kernel_type, made, NULL, &offered));
  od_status status = offer_to_store(self, step, *request, offered, &kept);
  od_tensor_release(offered);
  if (od_status_code(status) == OD_RESOURCE_EXHAUSTED) return status;
  // Any other error is left for the session's own selection to meet, or not.
  od_status_free(status);
  if (!kept) return OD_OK;
  OD_TRY(tensor_release_with(self->kept, kept));
  return kernel_specialize(((stored_kernel *)kept->data)->kernel, self->kept, &step->node,
                           out_kernel);
}

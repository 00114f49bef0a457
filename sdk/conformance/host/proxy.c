// The host table, and the callbacks that are given a node.
#include "sdk/conformance/host/proxy.h"

#include "opdock/tensor.h"
#include "sdk/conformance/host/heap.h"
#include "sdk/conformance/host/subject.h"

enum { LATER_FIELD_BYTES = 72, LATER_FIELD_VALUE = 0x5a };

proxy_behaviour proxy;
proxy_record proxy_seen;

typedef struct proxy_node {
  od_node *real;
  od_node visible;
} proxy_node;

typedef struct proxy_kernel {
  const od_kernel_def *entry;
  void *state;
} proxy_kernel;

uint32_t proxy_struct_size(size_t bytes) {
  return (uint32_t)bytes + (proxy.has_larger_structs ? LATER_FIELD_BYTES : 0);
}

guarded *proxy_take_struct(size_t bytes, const char *name) {
  return guard_take((guard_request){proxy_struct_size(bytes), sizeof(void *), LATER_FIELD_VALUE,
                                    CHECK_STRUCTS, name, -1});
}

static od_node *real(od_node *node) { return PROXY_OF(proxy_node, node)->real; }

static const od_attr *node_attr(od_node *node, const char *name, od_attr_kind kind) {
  return real(node)->host->node_attr(real(node), name, kind);
}

static const struct od_schema *node_schema(od_node *node) {
  return real(node)->host->node_schema(real(node));
}

static bool node_has_input(od_node *node, int64_t index) {
  return real(node)->host->node_has_input(real(node), index);
}

static od_shape node_input_shape(od_node *node, int64_t index) {
  return real(node)->host->node_input_shape(real(node), index);
}

static const od_tensor *node_input_value(od_node *node, int64_t index) {
  return real(node)->host->node_input_value(real(node), index);
}

static od_shape node_output_shape(od_node *node, int64_t index) {
  return real(node)->host->node_output_shape(real(node), index);
}

static od_status node_set_output_shape(od_node *node, int64_t index, od_shape shape) {
  if (heap_next_fails()) return od_out_of_memory();
  return real(node)->host->node_set_output_shape(real(node), index, shape);
}

static od_status node_declare_fault(od_node *node, od_code code, const char *message,
                                    uint32_t *out_fault) {
  if (heap_next_fails()) return od_out_of_memory();
  return real(node)->host->node_declare_fault(real(node), code, message, out_fault);
}

static const void *node_extension(od_node *node, const char *name, uint32_t revision) {
  return real(node)->host->node_extension(real(node), name, revision);
}

static od_status node_share_resource(od_node *node, const char *name, const od_object_type *type,
                                     void *object, od_tensor **out_tensor) {
  if (!heap_next_fails()) {
    return real(node)->host->node_share_resource(real(node), name, type, object, out_tensor);
  }
  subject_clean_up(type->destroy, object);
  *out_tensor = NULL;
  return od_out_of_memory();
}

typedef struct packing {
  guarded *memory;
  uint64_t bytes;
} packing;

static void copy_packed(void *untyped, void *packed) {
  const packing *self = untyped;
  memcpy(packed, guard_data(self->memory), self->bytes);
}

// The plugin packs between guards, and the core gets a copy.
static od_status node_pack(od_node *node, int64_t input, uint64_t bytes, od_pack_fn pack,
                           void *user_data, const void **out_packed) {
  *out_packed = NULL;
  if (heap_next_fails()) return od_out_of_memory();
  guarded *memory =
      guard_take((guard_request){bytes, 64, proxy.poison, CHECK_BOUNDS, "a packed weight", -1});
  pack(user_data, memset(guard_data(memory), 0, bytes));
  guard_verify(memory);
  od_status status = real(node)->host->node_pack(real(node), input, bytes, copy_packed,
                                                 &(packing){memory, bytes}, out_packed);
  guard_release(memory);
  return status;
}

static od_status tensor_allocate(od_stream *stream, od_dtype dtype, od_shape shape,
                                 od_tensor **out_tensor) {
  *out_tensor = NULL;
  if (heap_next_fails()) return od_out_of_memory();
  OD_TRY(od_tensor_allocate(stream, dtype, shape, out_tensor));
  if (!stream && dtype != OD_STRING) {
    memset((*out_tensor)->data, proxy.poison, od_tensor_bytes(*out_tensor));
  }
  return OD_OK;
}

static od_status tensor_view(const od_tensor *source, int64_t first, od_shape shape,
                             od_tensor **out_tensor) {
  *out_tensor = NULL;
  return heap_next_fails() ? od_out_of_memory() : od_tensor_view(source, first, shape, out_tensor);
}

static od_status tensor_move_to(const od_tensor *source, od_stream *stream,
                                od_tensor **out_tensor) {
  *out_tensor = NULL;
  return heap_next_fails() ? od_out_of_memory() : od_tensor_move_to(source, stream, out_tensor);
}

const od_host *proxy_host(void) {
  static od_host *tables[2];
  od_host **table = &tables[proxy.has_larger_structs];
  if (*table) return *table;
  *table = guard_data(proxy_take_struct(sizeof(od_host), "the od_host"));
  **table = (od_host){.struct_size = proxy_struct_size(sizeof(od_host)),
                      .abi_version = OD_ABI_VERSION + proxy.has_larger_structs,
                      .register_op = subject_register_op,
                      .register_kernel = subject_register_kernel,
                      .register_device = subject_register_device,
                      .node_attr = node_attr,
                      .node_has_input = node_has_input,
                      .node_input_shape = node_input_shape,
                      .node_input_value = node_input_value,
                      .node_output_shape = node_output_shape,
                      .node_set_output_shape = node_set_output_shape,
                      .node_declare_fault = node_declare_fault,
                      .node_extension = node_extension,
                      .node_share_resource = node_share_resource,
                      .node_pack = node_pack,
                      .node_schema = node_schema,
                      .tensor_allocate = tensor_allocate,
                      .tensor_view = tensor_view,
                      .tensor_move_to = tensor_move_to,
                      .tensor_copy_elements = od_tensor_copy_elements,
                      .tensor_zero = od_tensor_zero,
                      .tensor_retain = od_tensor_retain,
                      .tensor_release = od_tensor_release};
  proxy_set_call_functions(*table);
  return *table;
}

od_tensor *proxy_guarded_tensor(guarded *memory, od_dtype dtype, od_shape shape) {
  od_tensor *tensor;
  must(od_tensor_borrow(&(od_borrowed){.struct_size = sizeof(od_borrowed),
                                       .dtype = dtype,
                                       .shape = shape,
                                       .data = guard_data(memory),
                                       .release = guard_release,
                                       .user_data = memory},
                        &tensor));
  return tensor;
}

typedef struct node_call {
  const proxied *original;
  od_node *node;
  void **out_state;
} node_call;

static od_status call_plugin(void *untyped) {
  const node_call *call = untyped;
  const proxied *original = call->original;
  return call->out_state
             ? original->entry->create(original->entry->user_data, call->node, call->out_state)
             : original->op->shape(original->op->user_data, call->node);
}

// Runs the shape function or, given `out_state`, the Create_fn.
static od_status call_with_node(const proxied *original, od_node *core_node, void **out_state) {
  guarded *memory = proxy_take_struct(sizeof(proxy_node), "the od_node");
  proxy_node *node = guard_data(memory);
  *node = (proxy_node){core_node, *core_node};
  node->visible.struct_size = proxy_struct_size(sizeof(od_node));
  node->visible.host = proxy_host();
  node->visible.op = out_state ? original->entry->op : original->op->name;
  if (core_node->flags & OD_NODE_EAGER) node->visible.name = node->visible.op;
  node->visible.plugin_state = original->plugin_state;
  const heap_phase phase = heap_enter(out_state ? PHASE_CREATE : PHASE_SHAPE);
  od_status status = subject_call(call_plugin, &(node_call){original, &node->visible, out_state});
  heap_enter(phase);
  memset(node, 0, sizeof *node);  // A plugin that keeps the node crashes on it.
  guard_release(memory);
  return status;
}

static od_status infer_shapes(void *original, od_node *node) {
  return call_with_node(original, node, NULL);
}

static od_status create(void *untyped, od_node *node, void **out_kernel) {
  const proxied *original = untyped;
  const od_kernel_def *entry = original->entry;
  void *state = entry->create ? NULL : entry->user_data;
  od_status status = entry->create ? call_with_node(original, node, &state) : OD_OK;
  if (od_status_code(status) == OD_UNIMPLEMENTED) proxy_seen.declined = true;
  OD_TRY(status);
  proxy_kernel *kernel = must_allocate(1, sizeof *kernel);
  *kernel = (proxy_kernel){entry, state};
  *out_kernel = kernel;
  return OD_OK;
}

static od_status compute(void *untyped, od_compute *call) {
  const proxy_kernel *kernel = untyped;
  return proxy_compute(kernel->entry, kernel->state, call);
}

static void destroy(void *untyped) {
  proxy_kernel *kernel = untyped;
  if (kernel->entry->create) subject_clean_up(kernel->entry->destroy, kernel->state);
  free(kernel);
}

od_op_def proxy_op(proxied *original) {
  od_op_def def = *original->op;
  def.shape = def.shape ? infer_shapes : NULL;
  def.user_data = original;
  def.release = NULL;
  def.rewrite = NULL;
  return def;
}

od_kernel_def proxy_entry(proxied *original) {
  od_kernel_def def = *original->entry;
  def.create = create;
  def.compute = compute;
  def.destroy = destroy;
  def.fuse = NULL;  // It is checked in a context of its own.
  def.user_data = original;
  def.release = NULL;
  return def;
}

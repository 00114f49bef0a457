// Runs shape functions and Create_fns on a node that a request describes.
#include <sys/mman.h>

#include "opdock/tensor.h"
#include "sdk/isolate/worker/guest.h"

typedef struct node_input {
  bool is_present, is_on_request;
  od_shape shape;
  const od_tensor *value;
} node_input;

typedef struct guest_node {
  od_node visible;
  server *server;
  int64_t def_index;
  guest_kernel *kernel;  // That is being made; or null in a shape function.
  node_input *inputs;
  od_shape *output_shapes;
  od_attr *attrs;
  int64_t attr_count;
  od_op_def op;
} guest_node;

// The first request that could not be met fails the callback.
static void fail(od_node *node, od_status error) {
  wire_note(&((guest_node *)node)->server->out, error);
}

static bool has_index(od_node *node, const char *side, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return true;
  fail(node, od_errorf(OD_OUT_OF_RANGE, "its plugin asked for %s %lld of %lld", side,
                       (long long)index, (long long)count));
  return false;
}

static const od_attr *node_attr(od_node *node, const char *name, od_attr_kind kind) {
  static const od_attr zero = {.name = ""}, empty_string = {.name = "", .value.string.data = ""};
  const guest_node *self = (guest_node *)node;
  for (const od_attr *attr = self->attrs; attr < self->attrs + self->attr_count; attr++) {
    if (attr->kind == kind && strcmp(attr->name, name) == 0) return attr;
  }
  fail(node,
       od_errorf(OD_INVALID_ARGUMENT,
                 "its plugin read the attribute '%s', which the op lacks or has as another kind",
                 name));
  return kind == OD_ATTR_STRING ? &empty_string : &zero;
}

// The worker's context parses the signature. It has the op already, after the first time.
static const od_schema *node_schema(od_node *node) {
  static const od_schema empty = {.struct_size = sizeof empty, .name = "", .signature = ""};
  const od_schema *schema;
  od_status missing = od_context_find_op(plugin.context, node->op, &schema);
  if (!missing) return schema;
  od_status_free(missing);
  od_status_free(od_context_register_op(plugin.context, &((guest_node *)node)->op));
  missing = od_context_find_op(plugin.context, node->op, &schema);
  fail(node, missing);
  return missing ? &empty : schema;
}

static bool node_has_input(od_node *node, int64_t index) {
  return has_index(node, "input", index, node->input_count) &&
         ((guest_node *)node)->inputs[index].is_present;
}

static od_shape node_input_shape(od_node *node, int64_t index) {
  return node_has_input(node, index) ? ((guest_node *)node)->inputs[index].shape
                                     : od_shape_unknown();
}

static const od_tensor *ask_for_value(server *link, int64_t index) {
  put_status(&link->out, OD_OK);
  put_int(&link->out, index + 1);
  if (link->out.error) return NULL;
  link->in.at = 0;
  link->out.at = link->reply_start = link->in.end = reply_and_wait(link);
  wire_require(&link->in, get_int(&link->in) == REQUEST_VALUE);
  const bool is_given = get_int(&link->in) == TENSOR_GIVEN;
  const od_tensor *value = is_given ? get_tensor_copy(&link->in) : NULL;
  wire_note(&link->out, wire_finish(&link->in));
  return value;
}

static const od_tensor *node_input_value(od_node *node, int64_t index) {
  if (!node_has_input(node, index)) return NULL;
  node_input *input = &((guest_node *)node)->inputs[index];
  if (input->is_on_request) input->value = ask_for_value(((guest_node *)node)->server, index);
  input->is_on_request = false;
  return input->value;
}

static od_shape node_output_shape(od_node *node, int64_t index) {
  return has_index(node, "output", index, node->output_count)
             ? ((guest_node *)node)->output_shapes[index]
             : od_shape_unknown();
}

static od_status node_set_output_shape(od_node *node, int64_t index, od_shape shape) {
  guest_node *self = (guest_node *)node;
  if (self->kernel)
    return od_errorf(OD_FAILED_PRECONDITION, "only a shape function can set an output's shape");
  if (!has_index(node, "output", index, node->output_count)) return OD_OK;
  int64_t *dims = ARENA_NEW(self->server->in.decoded, int64_t, shape.rank < 0 ? 0 : shape.rank);
  if (!dims) return od_out_of_memory();
  for (int64_t axis = 0; axis < shape.rank; axis++) dims[axis] = shape.dims[axis];
  self->output_shapes[index] = od_shape_of(shape.rank, dims);
  return OD_OK;
}

static od_status node_declare_fault(od_node *node, od_code code, const char *message,
                                    uint32_t *out_fault) {
  (void)node, (void)code, (void)message;
  *out_fault = 0;
  return od_errorf(OD_FAILED_PRECONDITION, "only a Create_fn on a device can declare a fault");
}

static const void *node_extension(od_node *node, const char *name, uint32_t revision) {
  (void)node, (void)name, (void)revision;
  return NULL;
}

od_status refuse_object(const od_object_type *type, void *object) {
  if (type->destroy) type->destroy(object);
  return od_errorf(OD_FAILED_PRECONDITION,
                   "the plugin '%s' is isolated, so it cannot have resources or variants",
                   plugin.entry.name);
}

static od_status node_share_resource(od_node *node, const char *name, const od_object_type *type,
                                     void *object, od_tensor **out_tensor) {
  (void)node, (void)name;
  *out_tensor = NULL;
  return refuse_object(type, object);
}

static od_status node_pack(od_node *node, int64_t input, uint64_t bytes, od_pack_fn pack,
                           void *user_data, const void **out_packed) {
  (void)input;
  guest_kernel *kernel = ((guest_node *)node)->kernel;
  *out_packed = NULL;
  if (!kernel) return od_errorf(OD_FAILED_PRECONDITION, "a shape function cannot pack a weight");
  od_tensor *packed;
  OD_TRY(od_context_allocate_tensor(plugin.context, OD_UINT8,
                                    od_shape_of(1, &(int64_t){(int64_t)bytes}), &packed));
  OD_TRY(arena_own_tensor(&kernel->memory, packed));
  OD_TRY(od_tensor_zero(packed));
  pack(user_data, packed->data);
  *out_packed = packed->data;
  return OD_OK;
}

void offer_node_functions(od_host *host) {
  host->node_attr = node_attr;
  host->node_schema = node_schema;
  host->node_has_input = node_has_input;
  host->node_input_shape = node_input_shape;
  host->node_input_value = node_input_value;
  host->node_output_shape = node_output_shape;
  host->node_set_output_shape = node_set_output_shape;
  host->node_declare_fault = node_declare_fault;
  host->node_extension = node_extension;
  host->node_share_resource = node_share_resource;
  host->node_pack = node_pack;
}

static void unmap_constant(void *data) {
  const size_t *size = (size_t *)data;
  munmap(data, *size);
}

// A kernel that writes to a constant faults, rather than spoil its later calls.
static const od_tensor *get_constant(wire *in) {
  enum { HEADER_BYTES = 64 };
  const wire before = *in;
  const wire_tensor given = get_tensor(in);
  if (in->error) return NULL;
  if (given.dtype == OD_STRING) {
    in->at = before.at;
    return get_tensor_copy(in);
  }
  const size_t bytes = od_dtype_bytes(given.dtype, given.count), size = HEADER_BYTES + bytes + 1;
  char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) {
    wire_note(in, shortage("keep a constant"));
    return NULL;
  }
  memcpy(copy, &size, sizeof size);
  memcpy(copy + HEADER_BYTES, given.data, bytes);
  mprotect(copy, size, PROT_READ);
  const od_borrowed lent = {.struct_size = sizeof lent,
                            .dtype = given.dtype,
                            .shape = given.shape,
                            .data = copy + HEADER_BYTES,
                            .flags = OD_TENSOR_READ_ONLY,
                            .release = unmap_constant,
                            .user_data = copy};
  od_tensor *made;
  return wire_note(in, od_tensor_borrow(&lent, &made)) &&
                 wire_note(in, arena_own_tensor(in->decoded, made))
             ? made
             : NULL;
}

static od_dtype *new_dtypes(wire *in, int64_t count) {
  od_dtype *dtypes = ARENA_NEW(in->decoded, od_dtype, count);
  return wire_note(in, dtypes ? OD_OK : od_out_of_memory()) ? dtypes : NULL;
}

static od_status read_node(server *link, guest_kernel *kernel, guest_node *out) {
  wire *in = &link->in;
  od_node *node = &out->visible;
  *out = (guest_node){
      .visible = {.struct_size = sizeof *node, .host = &plugin.host, .plugin_state = plugin.state},
      .server = link,
      .kernel = kernel,
      .def_index = get_int(in)};
  node->flags = (uint32_t)get_int(in);
  node->op = get_text(in);
  node->name = get_text(in);
  node->input_count = get_count(in, sizeof *out->inputs, (void *)&out->inputs);
  od_dtype *dtypes = new_dtypes(in, node->input_count);
  node->input_dtypes = dtypes;
  for (int64_t i = 0; dtypes && i < node->input_count; i++) {
    dtypes[i] = (od_dtype)get_int(in);
    out->inputs[i].is_present = get_int(in);
    out->inputs[i].shape = get_shape(in);
  }
  node->output_count = get_count(in, sizeof *out->output_shapes, (void *)&out->output_shapes);
  node->output_dtypes = dtypes = new_dtypes(in, node->output_count);
  for (int64_t i = 0; dtypes && i < node->output_count; i++) {
    dtypes[i] = (od_dtype)get_int(in);
    out->output_shapes[i] = get_shape(in);
  }
  out->op =
      (od_op_def){.struct_size = sizeof(od_op_def), .name = node->op, .signature = get_text(in)};
  out->op.flags = (uint32_t)get_int(in);
  out->attr_count = get_count(in, sizeof *out->attrs, (void *)&out->attrs);
  for (int64_t i = 0; i < out->attr_count; i++) out->attrs[i] = get_attr(in);
  for (int64_t i = 0; i < node->input_count; i++) {
    const int64_t form = get_int(in);
    out->inputs[i].is_on_request = form == TENSOR_ON_REQUEST && link->door;
    if (form == TENSOR_GIVEN)
      out->inputs[i].value = kernel ? get_constant(in) : get_tensor_copy(in);
  }
  return wire_finish(in);
}

// A saved call may be from another plugin, or from another build.
static od_status not_this_plugins(const guest_node *node) {
  return od_errorf(OD_INVALID_ARGUMENT, "the call of %s is not for this build of the plugin '%s'",
                   node->visible.op, plugin.entry.name);
}

static bool is_op_of(const guest_node *node, const char *name) {
  const char *op = node->visible.op;
  return name &&
         (strcmp(op, name) == 0 || (strncmp(op, "std.", 4) == 0 && strcmp(op + 4, name) == 0));
}

// The node's own error comes first, since that is the cause.
static od_status finish_callback(server *link, od_status status) {
  wire_note(&link->out, status);
  return wire_finish(&link->out);
}

static od_status call_shape(void *untyped) {
  guest_node *node = untyped;
  const od_op_def *def = &plugin.ops[node->def_index];
  return def->shape(def->user_data, &node->visible);
}

od_status serve_shape(server *self) {
  guest_node node;
  OD_TRY(read_node(self, NULL, &node));
  const od_op_def *def =
      (uint64_t)node.def_index < (uint64_t)plugin.op_count ? &plugin.ops[node.def_index] : NULL;
  if (!def || !def->shape || !is_op_of(&node, def->name)) return not_this_plugins(&node);
  OD_TRY(finish_callback(self, guarded(call_shape, &node)));
  put_status(&self->out, OD_OK);
  put_int(&self->out, 0);
  for (int64_t i = 0; i < node.visible.output_count; i++)
    put_shape(&self->out, node.output_shapes[i]);
  return OD_OK;
}

static od_status call_create(void *untyped) {
  guest_node *node = untyped;
  guest_kernel *kernel = node->kernel;
  const od_kernel_def *def = kernel->def;
  kernel->state = def->create ? NULL : def->user_data;
  return def->create ? def->create(def->user_data, &node->visible, &kernel->state) : OD_OK;
}

static od_status call_destroy(void *untyped) {
  const guest_kernel *kernel = untyped;
  if (kernel->def->create && kernel->def->destroy) kernel->def->destroy(kernel->state);
  return OD_OK;
}

static od_status create(server *link, guest_kernel *made) {
  guest_node node;
  link->in.decoded = &made->memory;
  OD_TRY(read_node(link, made, &node));
  made->def = (uint64_t)node.def_index < (uint64_t)plugin.entry_count
                  ? &plugin.entries[node.def_index]
                  : NULL;
  if (!made->def || !is_op_of(&node, made->def->op)) return not_this_plugins(&node);
  made->input_count = node.visible.input_count;
  made->output_count = node.visible.output_count;
  made->output_dtypes = node.visible.output_dtypes;
  made->constants = ARENA_NEW(&made->memory, const od_tensor *, made->input_count);
  if (!made->constants) return od_out_of_memory();
  for (int64_t i = 0; i < made->input_count; i++) made->constants[i] = node.inputs[i].value;
  od_status status = guarded(call_create, &node);
  if (!status && link->out.error) od_status_free(guarded(call_destroy, made));
  return finish_callback(link, status);
}

static void free_kernel(guest_kernel *kernel) {
  arena_free(&kernel->memory);
  free(kernel);
}

od_status serve_create(server *self) {
  guest_kernel *made = calloc(1, sizeof *made);
  if (!made) return od_out_of_memory();
  od_status status = create(self, made);
  if (status) {
    free_kernel(made);
    return status;
  }
  put_status(&self->out, OD_OK);
  put_int(&self->out, (intptr_t)(self->latest = made));
  return OD_OK;
}

od_status serve_destroy(server *self) {
  guest_kernel *kernel = get_kernel(self);
  OD_TRY(wire_finish(&self->in));
  put_status(&self->out, guarded(call_destroy, kernel));
  free_kernel(kernel);
  return OD_OK;
}

guest_kernel *get_kernel(server *self) {
  const intptr_t handle = get_int(&self->in);
  guest_kernel *kernel =
      self->door ? (guest_kernel *)handle : self->latest;  // NOLINT(performance-no-int-to-ptr)
  wire_require(&self->in, kernel);
  return kernel;
}

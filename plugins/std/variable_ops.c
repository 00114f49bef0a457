// Resource variables. A value is never changed in place: an update stores a new tensor, so a read
// costs no copy, and what it gave stays as it was.
#include "opdock/sdk/half.h"
#include "opdock/sdk/lock.h"
#include "opdock/sdk/object.h"
#include "opdock/sdk/state.h"
#include "plugins/std/arguments.h"

// The shared name with which TensorFlow asks for a new variable at each call.
#define ANONYMOUS_NAME "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

enum { READS = OD_OP_STATEFUL | OD_OP_READS_STORE_ONLY };

typedef struct variable {
  const od_host *host;
  od_lock lock;
  od_tensor *value;  // Null until it is assigned; wherever it was computed.
  char name[];
} variable;

static void destroy_variable(void *object) {
  variable *self = object;
  if (!od_lock_is_abandoned(&self->lock)) self->host->tensor_release(self->value);
  free(self);
}

static const od_object_type variable_type = {sizeof(od_object_type), "Variable", destroy_variable,
                                             NULL};

static od_status new_variable(const od_host *host, const char *container, const char *name,
                              variable **out_variable) {
  const size_t name_bytes = strlen(container) + strlen(name) + 2;
  variable *self = *out_variable = calloc(1, sizeof *self + name_bytes);
  if (!self) return od_out_of_memory();
  self->host = host;
  self->lock = (od_lock)OD_LOCK_INIT;
  (void)snprintf(self->name, name_bytes, "%s%s%s", container, *container ? ":" : "", name);
  return OD_OK;
}

typedef struct handle_kernel {
  const od_host *host;
  od_tensor *shared;  // Null if each call makes a variable.
} handle_kernel;

static od_status create_handle(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const char *name = od_node_string(node, "shared_name");
  const bool is_eager = node->flags & OD_NODE_EAGER;
  handle_kernel state = {node->host, NULL};
  if (*name ? strcmp(name, ANONYMOUS_NAME) != 0 : !is_eager) {
    variable *offered;
    OD_TRY(new_variable(node->host, od_node_string(node, "container"), *name ? name : node->name,
                        &offered));
    OD_TRY(od_node_share_resource(node, offered->name, &variable_type, offered, &state.shared));
  }
  od_status status = od_kernel_from_state(&state, sizeof state, out_kernel);
  if (status) node->host->tensor_release(state.shared);
  return status;
}

static void destroy_handle(void *kernel) {
  handle_kernel *self = kernel;
  self->host->tensor_release(self->shared);
  free(self);
}

static od_status give_handle(void *kernel, od_compute *call) {
  const handle_kernel *self = kernel;
  if (self->shared) return od_compute_set_output(call, 0, self->shared);
  variable *made;
  OD_TRY(new_variable(call->host, "", "(anonymous)", &made));
  return od_compute_output_object(call, 0, OD_RESOURCE, &variable_type, made);
}

OD_OP("VarHandleOp",
      "(; container: string = '', shared_name: string = '', debug_name: string = '', dtype: type,"
      " shape: shape, allowed_devices: list(string) = []) -> (resource: resource)",
      .shape = scalar_output, .flags = READS,
      .doc = "The variable with this name in the store; without one, that of the node.");
OD_KERNEL("VarHandleOp", OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .create = create_handle,
          .compute = give_handle, .destroy = destroy_handle, .flags = OD_KERNEL_CONCURRENT);

// What an op does to its variable, which is locked meanwhile.
typedef struct access {
  od_status (*apply)(const struct access *how, variable *self, od_compute *call);
  bool needs_value;
  bool writes;
  bool subtracts;
  bool validates_shape;
} access;

static od_status access_variable(void *kernel, od_compute *call) {
  const access *how = kernel;
  variable *self;
  OD_TRY(od_compute_input_object(call, 0, &variable_type, (void **)&self));
  od_status status = od_lock_acquire(&self->lock);
  if (status) return od_status_prefix(status, "variable '%s'", self->name);
  if (how->writes && call->inputs[0]->flags & OD_TENSOR_READ_ONLY) {
    status = od_errorf(OD_FAILED_PRECONDITION, "it cannot change, because its store is frozen");
  } else if (how->needs_value && !self->value) {
    status = od_errorf(OD_FAILED_PRECONDITION, "it has not been given a value");
  } else {
    status = how->apply(how, self, call);
  }
  od_lock_release(&self->lock);
  return status ? od_status_prefix(status, "variable '%s'", self->name) : OD_OK;
}

#define VARIABLE_KERNEL(op, constraints, how, ...)                                            \
  OD_KERNEL(op, OD_DEVICE_ANY, constraints, OD_PRIORITY_PORTABLE, .compute = access_variable, \
            .user_data = (void *)&(how), __VA_ARGS__)

static od_status read_value(const access *how, variable *self, od_compute *call) {
  (void)how;
  return od_compute_set_output(call, 0, self->value);
}

static const access reading = {read_value, .needs_value = true};
OD_OP("ReadVariableOp", "(resource: resource; dtype: type) -> (value: dtype)", .flags = READS,
      .doc = "A variable's value.");
VARIABLE_KERNEL("ReadVariableOp", "", reading, .flags = OD_KERNEL_CONCURRENT);

static od_status report_initialized(const access *how, variable *self, od_compute *call) {
  (void)how;
  *(uint8_t *)call->outputs[0]->data = self->value != NULL;
  return OD_OK;
}

static const access asking = {report_initialized, .needs_value = false};
OD_OP("VarIsInitializedOp", "(resource: resource) -> (is_initialized: bool)",
      .shape = scalar_output, .flags = READS, .doc = "Whether a variable has a value.");
VARIABLE_KERNEL("VarIsInitializedOp", "", asking, .flags = OD_KERNEL_CONCURRENT,
                .host_memory = "is_initialized");

static od_status report_shape(const access *how, variable *self, od_compute *call) {
  (void)how;
  OD_TRY(od_compute_allocate_output(call, 0, od_shape_of(1, &self->value->rank)));
  return write_dims(self->value, call->outputs[0]);
}

static const access measuring = {report_shape, .needs_value = true};
OD_OP("VariableShape", "(input: resource; out_type: index = int32) -> (output: out_type)",
      .flags = READS, .doc = "The shape of a variable's value.");
VARIABLE_KERNEL("VariableShape", "", measuring, .flags = OD_KERNEL_CONCURRENT,
                .host_memory = "output");

static od_status check_fit(const variable *self, const od_tensor *given, bool checks_shape) {
  const od_tensor *value = self->value;
  if (!value ||
      (value->dtype == given->dtype &&
       (!checks_shape || od_shapes_compatible(od_tensor_shape(value), od_tensor_shape(given))))) {
    return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT, "it holds %s%s, but is given %s%s",
                   od_dtype_name(value->dtype), od_shape_format(od_tensor_shape(value)).text,
                   od_dtype_name(given->dtype), od_shape_format(od_tensor_shape(given)).text);
}

static void replace_value(variable *self, od_tensor *value) {
  self->host->tensor_release(self->value);
  self->value = value;
}

static od_status assign(const access *how, variable *self, od_compute *call) {
  OD_TRY(check_fit(self, call->inputs[1], how->validates_shape));
  replace_value(self, call->host->tensor_retain(call->inputs[1]));
  return OD_OK;
}

static od_status create_assign(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  static const access assigning[] = {{assign, .writes = true},
                                     {assign, .writes = true, .validates_shape = true}};
  if (node->input_dtypes[1] == OD_RESOURCE) {
    return od_errorf(OD_UNIMPLEMENTED, "a variable cannot hold a resource");
  }
  *out_kernel = (void *)&assigning[od_node_bool(node, "validate_shape")];
  return OD_OK;
}

OD_OP("AssignVariableOp",
      "(resource: resource, value: dtype; dtype: type, validate_shape: bool = false) -> ()",
      .flags = OD_OP_STATEFUL, .doc = "Gives a variable a new value.");
OD_KERNEL("AssignVariableOp", OD_DEVICE_ANY, "", OD_PRIORITY_PORTABLE, .create = create_assign,
          .compute = access_variable, .flags = OD_KERNEL_CONCURRENT);

#define AS_IS(value) (value)
#define COMBINE(type, widen, narrow)                                                        \
  for (int64_t i = 0; i < out->count; i++) {                                                \
    const type x = ((const type *)old->data)[i], y = ((const type *)change->data)[i];       \
    ((type *)out->data)[i] = narrow(subtracts ? widen(x) - widen(y) : widen(x) + widen(y)); \
  }

// Integers wrap round, so they are added as unsigned.
static void combine(const od_tensor *old, const od_tensor *change, bool subtracts, od_tensor *out) {
  const uint64_t size = od_dtype_size(out->dtype);
  if (out->dtype == OD_FLOAT16) {
    COMBINE(uint16_t, od_float16_to_float, od_float16_from_float)
  } else if (out->dtype == OD_BFLOAT16) {
    COMBINE(uint16_t, od_bfloat16_to_float, od_bfloat16_from_float)
  } else if (out->dtype == OD_FLOAT32) {
    COMBINE(float, AS_IS, AS_IS)
  } else if (out->dtype == OD_FLOAT64) {
    COMBINE(double, AS_IS, AS_IS)
  } else if (size == 1) {
    COMBINE(uint8_t, AS_IS, (uint8_t))
  } else if (size == 2) {
    COMBINE(uint16_t, AS_IS, (uint16_t))
  } else if (size == 4) {
    COMBINE(uint32_t, AS_IS, AS_IS)
  } else {
    COMBINE(uint64_t, AS_IS, AS_IS)
  }
}

static od_status update(const access *how, variable *self, od_compute *call) {
  const od_tensor *change = call->inputs[1];
  OD_TRY(check_fit(self, change, true));
  od_tensor *old, *updated;
  OD_TRY(call->host->tensor_move_to(self->value, NULL, &old));
  od_status status = call->host->tensor_allocate(NULL, old->dtype, od_tensor_shape(old), &updated);
  if (!status) {
    combine(old, change, how->subtracts, updated);
    replace_value(self, updated);
  }
  call->host->tensor_release(old);
  return status;
}

#define UPDATE_OP(name, how, text)                                                                \
  OD_OP(name, "(resource: resource, value: dtype; dtype: type) -> ()", .flags = OD_OP_STATEFUL,   \
        .doc = text);                                                                             \
  OD_KERNEL(name, OD_DEVICE_CPU, "dtype: real", OD_PRIORITY_PORTABLE, .compute = access_variable, \
            .user_data = (void *)&(how), .flags = OD_KERNEL_CONCURRENT)

static const access adding = {update, .needs_value = true, .writes = true};
static const access subtracting = {update, .needs_value = true, .writes = true, .subtracts = true};
UPDATE_OP("AssignAddVariableOp", adding, "Adds to a variable, as one step.");
UPDATE_OP("AssignSubVariableOp", subtracting, "Subtracts from a variable, as one step.");

// The TensorArray ops. The `flow` scalars carry no data: they only put a graph's ops in order.
#include "opdock/sdk/state.h"
#include "plugins/tensor_array/array.h"
#include "plugins/tensor_array/sum.h"

static od_status named(const char *name, od_status status) {
  return status ? od_status_prefix(status, "TensorArray '%s'", name) : OD_OK;
}

typedef od_status (*array_action)(const void *kernel, od_compute *call, tensor_array *array);

static od_status act_on_array(array_action action, const void *kernel, od_compute *call) {
  void *object;
  OD_TRY(od_compute_input_object(call, 0, &array_type, &object));
  tensor_array *array = object;
  OD_TRY(named(array->name, od_lock_acquire(&array->lock)));
  od_status status = array->is_closed ? od_errorf(OD_INVALID_ARGUMENT, "it has been closed")
                                      : action(kernel, call, array);
  od_lock_release(&array->lock);
  return named(array->name, status);
}

// Defines the compute function ACTION_locked.
#define DEFINE_LOCKED(action)                                        \
  static od_status action##_locked(void *kernel, od_compute *call) { \
    return act_on_array(action, kernel, call);                       \
  }

static od_status pass_flow(od_compute *call) {
  return od_compute_set_output(call, 0, call->inputs[call->input_count - 1]);
}

// Those that pass their flow on.
static od_status flow_shape(od_node *node) {
  OD_TRY(require_rank(node, node->input_count - 1, 0, "flow_in"));
  return scalar_outputs(NULL, node);
}

typedef struct array_recipe {
  array_settings settings;
  char name[];
} array_recipe;

static od_status new_array_shape(void *user_data, od_node *node) {
  OD_TRY(require_rank(node, 0, 0, "the size"));
  return scalar_outputs(user_data, node);
}

static od_status create_recipe(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  array_settings settings = {
      .element.dtype = od_node_type(node, "dtype"),
      .is_dynamic = od_node_bool(node, "dynamic_size"),
      .clears_after_read = od_node_bool(node, "clear_after_read"),
      .has_identical_shapes = od_node_bool(node, "identical_element_shapes")};
  OD_TRY(od_dims_from_shape(od_node_attr(node, "element_shape", OD_ATTR_SHAPE)->value.shape,
                            &settings.element.shape));
  const char *name = od_node_string(node, "tensor_array_name");
  if (!*name) name = node->name;
  array_recipe *recipe = *out_kernel = malloc(sizeof *recipe + strlen(name) + 1);
  if (!recipe) return od_out_of_memory();
  recipe->settings = settings;
  stpcpy(recipe->name, name);
  return OD_OK;
}

static od_status new_array(void *kernel, od_compute *call) {
  const array_recipe *recipe = kernel;
  OD_TRY(named(recipe->name,
               array_create(call, &recipe->settings, recipe->name, int32_input(call, 0))));
  return output_zeros(call, 1, scalar_shape());
}

OD_OP("TensorArrayV3",
      "(size: int32; dtype: type, element_shape: shape = [*], dynamic_size: bool = false,"
      " clear_after_read: bool = true, identical_element_shapes: bool = false,"
      " tensor_array_name: string = '') -> (handle: resource, flow: float32)",
      .shape = new_array_shape, .flags = OD_OP_STATEFUL,
      .doc = "A new array of tensors, each of which is written once.");
CONTAINER_KERNEL("TensorArrayV3", .compute = new_array, .create = create_recipe, .destroy = free,
                 .host_memory = "size, flow");

static od_status check_dtype_at(const tensor_array *array, od_dtype dtype, int64_t index) {
  od_status status = check_same_dtype(array->settings.element.dtype, dtype);
  return status ? od_status_prefix(status, "index %" PRId64, index) : OD_OK;
}

static od_status write_shape(void *user_data, od_node *node) {
  (void)user_data;
  OD_TRY(require_rank(node, 1, 0, "the index"));
  return flow_shape(node);
}

static od_status write_one(const void *kernel, od_compute *call, tensor_array *array) {
  (void)kernel;
  const int64_t index = int32_input(call, 1);
  const od_tensor *value = call->inputs[2];
  OD_TRY(check_dtype_at(array, value->dtype, index));
  OD_TRY(array_check_write(array, index, od_tensor_shape(value)));
  OD_TRY(array_write(array, index, value));
  return pass_flow(call);
}
DEFINE_LOCKED(write_one)

OD_OP(
    "TensorArrayWriteV3",
    "(handle: resource, index: int32, value: T, flow_in: float32; T: type) -> (flow_out: float32)",
    .shape = write_shape, .flags = OD_OP_STATEFUL, .doc = "Writes one element of an array.");
CONTAINER_KERNEL("TensorArrayWriteV3", .compute = write_one_locked, .host_memory = "index");

static od_status read_shape(void *user_data, od_node *node) {
  (void)user_data;
  return require_rank(node, 1, 0, "the index");
}

static od_status read_one(const void *kernel, od_compute *call, tensor_array *array) {
  const int64_t index = int32_input(call, 1);
  OD_TRY(check_dtype_at(array, ((const element_spec *)kernel)->dtype, index));
  od_shape shape;
  OD_TRY(array_check_read(array, index, &shape));
  const od_tensor *element = array->slots[index].tensor;
  OD_TRY(element ? od_compute_set_output(call, 0, element) : output_zeros(call, 0, shape));
  return array_mark_read(array, index);
}
DEFINE_LOCKED(read_one)

OD_OP("TensorArrayReadV3",
      "(handle: resource, index: int32, flow_in: float32; dtype: type) -> (value: dtype)",
      .shape = read_shape, .flags = OD_OP_STATEFUL, .doc = "Reads one element of an array.");
CONTAINER_KERNEL("TensorArrayReadV3", .compute = read_one_locked, .create = create_from_output,
                 .destroy = free, .host_memory = "index");

static od_status gather_shape(void *user_data, od_node *node) {
  (void)user_data;
  int64_t count;
  OD_TRY(vector_length(node, 1, "indices", &count));
  return set_joined_shape(node, count,
                          od_node_attr(node, "element_shape", OD_ATTR_SHAPE)->value.shape);
}

// Reads the elements at `indices`, or the first `count`, into output 0. Each is one row if they are
// stacked, and otherwise a run of rows.
static od_status read_joined(od_compute *call, tensor_array *array, const od_tensor *indices,
                             int64_t count, od_dims row_shape) {
  const bool is_stacked = indices;
  if (!count && !od_shape_is_known(od_dims_shape(&row_shape))) {
    return od_errorf(OD_UNIMPLEMENTED,
                     "with no element to read, the op needs a whole shape, not %s",
                     od_shape_format(od_dims_shape(&row_shape)).text);
  }
  piece *pieces;
  OD_TRY(reserve_pieces(call, count, &pieces));
  for (int64_t i = 0; i < count; i++) {
    const int64_t index = indices ? od_tensor_int(indices, i) : i;
    od_shape shape;
    OD_TRY(array_check_read(array, index, &shape));
    od_status status =
        is_stacked ? OD_OK : od_shape_require_rank(shape, 1, OD_DIMS_MAX_RANK, "the element");
    if (!status) {
      status = od_dims_merge(&row_shape, is_stacked ? shape : without_first_axis(shape),
                             "the elements' shapes");
    }
    if (status) return od_status_prefix(status, "index %" PRId64, index);
    pieces[i] = (piece){array->slots[index].tensor, is_stacked ? 1 : shape.dims[0]};
  }
  if (indices && array->settings.clears_after_read) {
    OD_TRY(array_check_distinct(array, indices, "is read twice; see clear_after_read"));
  }
  if (!is_stacked) OD_TRY(output_lengths(call, pieces, count));
  OD_TRY(
      output_joined(call, array->settings.element.dtype, od_dims_shape(&row_shape), pieces, count));
  for (int64_t i = 0; i < count; i++)
    OD_TRY(array_mark_read(array, indices ? od_tensor_int(indices, i) : i));
  return OD_OK;
}

// What the op says of the element shape stays with the array, unless the op fails.
static od_status gather(const void *kernel, od_compute *call, tensor_array *array) {
  const element_spec *wanted = kernel;
  element_spec *held = &array->settings.element;
  OD_TRY(check_same_dtype(held->dtype, wanted->dtype));
  const od_dims before = held->shape;
  od_status status = od_dims_merge(&held->shape, od_dims_shape(&wanted->shape),
                                   "the op's and the array's element_shape");
  if (!status)
    status = read_joined(call, array, call->inputs[1], call->inputs[1]->count, wanted->shape);
  if (status) held->shape = before;
  return status;
}
DEFINE_LOCKED(gather)

OD_OP(
    "TensorArrayGatherV3",
    "(handle: resource, indices: int32, flow_in: float32; dtype: type, element_shape: shape = [*])"
    " -> (value: dtype)",
    .shape = gather_shape, .flags = OD_OP_STATEFUL,
    .doc = "Reads some of an array's elements as the rows of one tensor.");
CONTAINER_KERNEL("TensorArrayGatherV3", .compute = gather_locked, .create = create_from_output,
                 .destroy = free, .host_memory = "indices", .user_data = "element_shape");

static od_status concat_shape(void *user_data, od_node *node) {
  (void)user_data;
  const int64_t unknown = OD_UNKNOWN_DIM;
  OD_TRY(od_node_set_output_shape(node, 1, od_shape_of(1, &unknown)));
  return set_joined_shape(node, unknown,
                          od_node_attr(node, "element_shape_except0", OD_ATTR_SHAPE)->value.shape);
}

static od_status concat(const void *kernel, od_compute *call, tensor_array *array) {
  const element_spec *wanted = kernel;
  OD_TRY(check_same_dtype(array->settings.element.dtype, wanted->dtype));
  const bool follows_split = array->settings.is_gradient && array->split_size >= 0;
  return read_joined(call, array, NULL, follows_split ? array->split_size : array->size,
                     wanted->shape);
}
DEFINE_LOCKED(concat)

OD_OP("TensorArrayConcatV3",
      "(handle: resource, flow_in: float32; dtype: type, element_shape_except0: shape = [*])"
      " -> (value: dtype, lengths: int64)",
      .shape = concat_shape, .flags = OD_OP_STATEFUL,
      .doc = "Reads all of an array's elements, joined along their first axis.");
CONTAINER_KERNEL("TensorArrayConcatV3", .compute = concat_locked, .create = create_from_output,
                 .destroy = free, .host_memory = "lengths", .user_data = "element_shape_except0");

// Takes over the view.
static od_status write_view(tensor_array *array, int64_t index, od_tensor *view) {
  od_status status = array_write(array, index, view);
  array->host->tensor_release(view);
  return status;
}

static od_status scatter_shape(void *user_data, od_node *node) {
  (void)user_data;
  OD_TRY(require_row_per_index(node, 2, 1));
  return flow_shape(node);
}

static od_status scatter(const void *kernel, od_compute *call, tensor_array *array) {
  (void)kernel;
  const od_tensor *indices = call->inputs[1], *whole = call->inputs[2];
  OD_TRY(check_same_dtype(array->settings.element.dtype, whole->dtype));
  const od_shape row_shape = without_first_axis(od_tensor_shape(whole));
  for (int64_t i = 0; i < indices->count; i++)
    OD_TRY(array_check_write(array, od_tensor_int(indices, i), row_shape));
  if (!array->settings.is_gradient || !can_sum(whole->dtype)) {
    OD_TRY(array_check_distinct(array, indices, "is written twice"));
  }
  for (int64_t i = 0; i < indices->count; i++) {
    od_tensor *view;
    OD_TRY(view_row(call->host, whole, i, &view));
    OD_TRY(write_view(array, od_tensor_int(indices, i), view));
  }
  return pass_flow(call);
}
DEFINE_LOCKED(scatter)

OD_OP("TensorArrayScatterV3",
      "(handle: resource, indices: int32, value: T, flow_in: float32; T: type) -> (flow_out: "
      "float32)",
      .shape = scatter_shape, .flags = OD_OP_STATEFUL,
      .doc = "Writes a tensor's rows to an array at the indices.");
CONTAINER_KERNEL("TensorArrayScatterV3", .compute = scatter_locked, .host_memory = "indices");

static od_status split_shape(void *user_data, od_node *node) {
  (void)user_data;
  OD_TRY(od_shape_require_rank(od_node_input_shape(node, 1), 1, OD_DIMS_MAX_RANK, "the value"));
  OD_TRY(require_rank(node, 2, 1, "lengths"));
  return flow_shape(node);
}

static od_status check_split(const tensor_array *array, const od_tensor *whole,
                             const od_tensor *lengths) {
  OD_TRY(check_same_dtype(array->settings.element.dtype, whole->dtype));
  OD_TRY(check_lengths(whole, lengths));
  if (lengths->count < array->size) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "its size is %" PRId64 ", but there are %" PRId64 " lengths", array->size,
                     lengths->count);
  }
  od_dims shape;
  OD_TRY(od_dims_from_shape(od_tensor_shape(whole), &shape));
  for (int64_t i = 0; i < lengths->count; i++) {
    shape.dims[0] = od_tensor_int(lengths, i);
    OD_TRY(array_check_write(array, i, od_dims_shape(&shape)));
    if (!array->settings.has_identical_shapes || shape.dims[0] == od_tensor_int(lengths, 0))
      continue;
    return od_errorf(
        OD_INVALID_ARGUMENT,
        "index %" PRId64 " has another length than index 0; see identical_element_shapes", i);
  }
  return OD_OK;
}

static od_status split(const void *kernel, od_compute *call, tensor_array *array) {
  (void)kernel;
  const od_tensor *whole = call->inputs[1];
  const int64_t *lengths = call->inputs[2]->data;
  OD_TRY(check_split(array, whole, call->inputs[2]));
  for (int64_t i = 0, first = 0; i < call->inputs[2]->count; first += lengths[i++]) {
    od_tensor *view;
    OD_TRY(view_rows(call->host, whole, first, lengths[i], &view));
    OD_TRY(write_view(array, i, view));
  }
  if (!array->settings.is_gradient) array->split_size = array->size;
  return pass_flow(call);
}
DEFINE_LOCKED(split)

OD_OP("TensorArraySplitV3",
      "(handle: resource, value: T, lengths: int64, flow_in: float32; T: type) -> (flow_out: "
      "float32)",
      .shape = split_shape, .flags = OD_OP_STATEFUL,
      .doc = "Fills an array with runs of a tensor's rows, of these lengths.");
CONTAINER_KERNEL("TensorArraySplitV3", .compute = split_locked, .host_memory = "lengths");

static od_status report_size(const void *kernel, od_compute *call, tensor_array *array) {
  (void)kernel;
  return output_int32(call, array->size);
}
DEFINE_LOCKED(report_size)

OD_OP("TensorArraySizeV3", "(handle: resource, flow_in: float32) -> (size: int32)",
      .shape = scalar_outputs, .flags = OD_OP_STATEFUL, .doc = "The number of slots in an array.");
CONTAINER_KERNEL("TensorArraySizeV3", .compute = report_size_locked, .host_memory = "size");

// Closing twice is allowed.
static od_status close_array(void *kernel, od_compute *call) {
  (void)kernel;
  void *object;
  OD_TRY(od_compute_input_object(call, 0, &array_type, &object));
  tensor_array *array = object;
  OD_TRY(named(array->name, od_lock_acquire(&array->lock)));
  array_close(array);
  od_lock_release(&array->lock);
  return OD_OK;
}

OD_OP("TensorArrayCloseV3", "(handle: resource) -> ()", .flags = OD_OP_STATEFUL,
      .doc = "Frees an array's elements now, rather than with its last handle.");
CONTAINER_KERNEL("TensorArrayCloseV3", .compute = close_array);

static od_status keep_source(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const char *source = od_node_string(node, "source");
  return od_kernel_from_state(source, strlen(source) + 1, out_kernel);
}

static od_status find_gradient(const void *source, od_compute *call, tensor_array *array) {
  OD_TRY(array_find_gradient(call, array, source));
  return output_zeros(call, 1, scalar_shape());
}
DEFINE_LOCKED(find_gradient)

OD_OP("TensorArrayGradV3",
      "(handle: resource, flow_in: float32; source: string) -> (grad_handle: resource, flow_out: "
      "float32)",
      .shape = scalar_outputs, .flags = OD_OP_STATEFUL,
      .doc = "The array's gradient array for this source, in which writes are summed.");
CONTAINER_KERNEL("TensorArrayGradV3", .compute = find_gradient_locked, .create = keep_source,
                 .destroy = free, .host_memory = "flow_out");

// Exports and imports tensors by DLPack.
#include "sdk/frameworks/common/cuda_sharing.h"
#include "sdk/frameworks/common/dtype_map.h"
#include "sdk/plugin/dlpack/dtypes.h"
#include "sdk/python/native/native.h"

// Values of the `stream` argument of __dlpack__.
enum { LEGACY_DEFAULT_STREAM = 1, NO_SYNCHRONIZATION = -1 };

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

#define DL_DTYPE(kind, bits) ((kind) << 8 | (bits))
#define DTYPE_ROW(dtype, kind, bits) {dtype, DL_DTYPE(kind, bits)},
static const dtype_code dtypes[] = {FOR_EACH_DLPACK_DTYPE(DTYPE_ROW){0}};

static void place_of(od_stream *stream, DLDevice *out) {
  const od_cuda *cuda = cuda_of(stream);
  out->device_type = cuda ? kDLCUDA : kDLCPU;
  out->device_id = cuda ? cuda->ordinal : 0;
  if (cuda || !stream) return;
  out->device_type = strcmp(stream->device->kind, "vulkan") == 0 ? kDLVulkan : kDLExtDev;
  out->device_id = stream->device->index;
}

PyObject *tensor_dlpack_device(PyObject *self, PyObject *unused) {
  (void)unused;
  DLDevice place;
  place_of(((tensor_object *)self)->tensor->stream, &place);
  return Py_BuildValue("(ii)", place.device_type, place.device_id);
}

static void destroy_legacy(DLManagedTensor *self) { export_end(self->manager_ctx, self); }

static void destroy_versioned(DLManagedTensorVersioned *self) {
  export_end(self->manager_ctx, self);
}

static void release_legacy(void *managed) {
  DLManagedTensor *self = managed;
  if (self->deleter) self->deleter(self);
}

static void release_versioned(void *managed) {
  DLManagedTensorVersioned *self = managed;
  if (self->deleter) self->deleter(self);
}

// A consumer takes ownership by renaming the capsule, and then there is nothing to release here.
static void destroy_capsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, legacy_name)) {
    release_legacy(PyCapsule_GetPointer(capsule, legacy_name));
  } else if (PyCapsule_IsValid(capsule, versioned_name)) {
    release_versioned(PyCapsule_GetPointer(capsule, versioned_name));
  }
}

// PyTorch takes float4 only as pairs, which are two lanes along the last axis.
static void describe_as_pairs(const od_tensor *tensor, int64_t *room, DLTensor *shared) {
  const int64_t last = tensor->rank - 1;
  if (tensor->dtype != OD_FLOAT4_E2M1FN || last < 0 || tensor->dims[last] % 2) return;
  shared->dtype.lanes = 2;
  shared->shape = room;
  shared->strides = room + tensor->rank;
  for (int64_t axis = 0; axis <= last; axis++) {
    shared->shape[axis] = axis == last ? tensor->dims[axis] / 2 : tensor->dims[axis];
    shared->strides[axis] = axis == last ? 1 : tensor->strides[axis] / 2;
  }
}

// Takes over the reference.
static PyObject *make_capsule(od_tensor *tensor, int32_t code, bool is_versioned, uint64_t flags) {
  void *data = tensor->stream ? cuda_of(tensor->stream)->address(tensor->span) : tensor->data;
  DLTensor shared = {.data = tensor->count ? data : NULL,
                     .ndim = (int32_t)tensor->rank,
                     .dtype = {(uint8_t)(code >> 8), (uint8_t)code, 1},
                     .shape = (int64_t *)tensor->dims,
                     .strides = (int64_t *)tensor->strides};
  place_of(tensor->stream, &shared.device);
  if (tensor->flags & OD_TENSOR_READ_ONLY) flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
  char *managed =
      malloc(sizeof(DLManagedTensorVersioned) + 2 * (size_t)tensor->rank * sizeof(int64_t));
  if (managed)
    describe_as_pairs(tensor, (int64_t *)(managed + sizeof(DLManagedTensorVersioned)), &shared);
  if (managed && is_versioned) {
    *(DLManagedTensorVersioned *)managed = (DLManagedTensorVersioned){
        {DLPACK_MAJOR_VERSION, 1}, tensor, destroy_versioned, flags, shared};
  } else if (managed) {
    *(DLManagedTensor *)managed = (DLManagedTensor){shared, tensor, destroy_legacy};
  }
  const char *name = is_versioned ? versioned_name : legacy_name;
  PyObject *capsule = managed ? PyCapsule_New(managed, name, destroy_capsule) : PyErr_NoMemory();
  if (!capsule) export_end(tensor, managed);
  return capsule;
}

static od_status copy_to(const od_tensor *source, od_stream *stream, od_tensor **out_tensor) {
  od_tensor *dense;
  OD_TRY(od_tensor_move_to(source, stream, &dense));
  *out_tensor = dense;
  if (dense != source) return OD_OK;
  od_status status = od_tensor_allocate(stream, dense->dtype, od_tensor_shape(dense), out_tensor);
  if (!status) status = od_tensor_copy_elements(*out_tensor, 0, dense, 0, dense->count);
  od_tensor_release(dense);
  return status;
}

// On failure `*out_tensor` may still need releasing.
static od_status ready_for_consumer(const od_tensor *source, od_stream *stream, bool copies,
                                    void *consumer, od_tensor **out_tensor) {
  OD_TRY(od_tensor_validate(source));
  if (copies) {
    OD_TRY(copy_to(source, stream, out_tensor));
  } else {
    *out_tensor = od_tensor_retain(source);
  }
  if (!stream || (intptr_t)consumer == NO_SYNCHRONIZATION) return OD_OK;
  cuda_capture capture;
  od_status unknown = cuda_find_capture(stream, consumer, &capture);
  if (!unknown && !capture.id) exports_release_ended(stream);
  od_status_free(unknown);
  return cuda_stream_wait(stream, cuda_of(stream)->native_stream(stream), consumer);
}

static PyObject *refuse(const od_tensor *tensor, const char *reason) {
  return PyErr_Format(PyExc_BufferError, "DLPack cannot share this %s tensor on %s: %s",
                      od_dtype_name(tensor->dtype),
                      tensor->stream ? tensor->stream->device->name : OD_DEVICE_CPU, reason);
}

PyObject *tensor_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
  static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
  const od_tensor *source = ((tensor_object *)self)->tensor;
  PyObject *consumer = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
  DLDevice here;
  place_of(source->stream, &here);
  int major = 0, minor = 0, type = here.device_type, index = here.device_id;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO", names, &consumer, &version, &device,
                                   &copy) ||
      (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)) ||
      (device != Py_None && !PyArg_Parse(device, "(ii)", &type, &index))) {
    return NULL;
  }
  int32_t code;
  od_status unknown = code_of_dtype(dtypes, source->dtype, &code);
  od_status_free(unknown);
  if (unknown) return refuse(source, "it lacks the dtype");
  if (type != kDLCPU &&
      (type != kDLCUDA || type != (int)here.device_type || index != here.device_id)) {
    return refuse(source, "only a copy on the CPU can be asked for");
  }
  od_stream *stream = type == kDLCPU ? NULL : source->stream;
  // Before version 1.0, DLPack cannot mark memory as read-only.
  const bool is_versioned = major >= DLPACK_MAJOR_VERSION;
  const bool copies = copy == Py_True || stream != source->stream ||
                      (source->flags & OD_TENSOR_READ_ONLY && !is_versioned);
  if (copies && copy == Py_False) return refuse(source, "it would need a copy");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA names its default streams by small numbers.
  void *follower = consumer == Py_None ? (void *)LEGACY_DEFAULT_STREAM : PyLong_AsVoidPtr(consumer);
  od_tensor *shared = NULL;
  if (PyErr_Occurred()) return NULL;
  if (consumer != Py_None && (intptr_t)follower != NO_SYNCHRONIZATION &&
      (!stream || (intptr_t)follower < 0)) {
    return PyErr_Format(PyExc_ValueError, "%R is not a stream of %s", consumer,
                        stream ? stream->device->name : "the CPU");
  }
  if (raise_unless_ok(
          copies || stream
              ? WITHOUT_GIL(ready_for_consumer(source, stream, copies, follower, &shared))
              : ready_for_consumer(source, stream, copies, follower, &shared))) {
    return make_capsule(shared, code, is_versioned, copies ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  }
  od_tensor_release(shared);
  return NULL;
}

// Sets `*out_tensor` to a copy if a stride is negative, and otherwise points `borrowed` at the
// memory.
static od_status import_from_cuda(od_context *context, int32_t ordinal, od_borrowed *borrowed,
                                  od_tensor **out_tensor) {
  od_stream *stream;
  OD_TRY(cuda_default_stream(context, ordinal, &stream));
  return cuda_can_import(borrowed) ? cuda_import_memory(borrowed, stream, borrowed->data)
                                   : cuda_copy_contiguous(borrowed, stream, out_tensor);
}

enum { MOST_AXES = 64 };

// The inverse of describe_as_pairs. `room` has space for twice MOST_AXES numbers.
static void read_pairs(const DLTensor *given, int64_t *room, od_borrowed *borrowed) {
  const int64_t last = given->ndim - 1;
  for (int64_t axis = 0; axis <= last; axis++) {
    room[axis] = given->shape[axis] * (axis == last ? 2 : 1);
    if (given->strides) room[MOST_AXES + axis] = given->strides[axis] * (axis == last ? 1 : 2);
  }
  if (given->shape[last] == 1) room[MOST_AXES + last] = 1;
  borrowed->shape.dims = room;
  borrowed->strides = given->strides ? room + MOST_AXES : NULL;
}

static bool describe_import(context_object *self, const DLTensor *given, int64_t *room,
                            od_borrowed *borrowed, od_tensor **out_copy) {
  borrowed->dtype = dtype_of_code(dtypes, DL_DTYPE(given->dtype.code, given->dtype.bits));
  borrowed->shape = od_shape_of(given->ndim, given->shape);
  borrowed->strides = given->strides;
  borrowed->data = given->data ? (char *)given->data + given->byte_offset : NULL;
  const bool has_pairs = od_dtype_is_packed(borrowed->dtype) && given->dtype.lanes == 2 &&
                         given->ndim > 0 && given->ndim <= MOST_AXES;
  if (has_pairs) read_pairs(given, room, borrowed);
  if (!borrowed->dtype || (given->dtype.lanes != 1 && !has_pairs)) {
    return PyErr_Format(PyExc_TypeError,
                        "opdock lacks DLPack's dtype of code %d, %d bits, %d lanes",
                        given->dtype.code, given->dtype.bits, given->dtype.lanes);
  }
  if (given->device.device_type == kDLCPU || given->device.device_type == kDLCUDAHost) return true;
  if (given->device.device_type != kDLCUDA) {
    return PyErr_Format(PyExc_BufferError, "opdock cannot use memory on DLPack's device type %d",
                        given->device.device_type);
  }
  return IN_CONTEXT(self,
                    import_from_cuda(self->context, given->device.device_id, borrowed, out_copy));
}

PyObject *context_from_capsule(context_object *self, PyObject *args) {
  PyObject *capsule;
  int is_read_only = false;
  if (!PyArg_ParseTuple(args, "O|p", &capsule, &is_read_only)) return NULL;
  const bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
  void *managed = PyCapsule_GetPointer(capsule, is_versioned ? versioned_name : legacy_name);
  if (!managed) return NULL;
  const DLManagedTensorVersioned *versioned = managed;
  if (is_versioned && versioned->version.major != DLPACK_MAJOR_VERSION) {
    return PyErr_Format(PyExc_BufferError, "opdock reads DLPack 1, not %u",
                        versioned->version.major);
  }
  od_borrowed borrowed = {
      .struct_size = sizeof borrowed,
      .flags = is_read_only || (is_versioned && versioned->flags & DLPACK_FLAG_BITMASK_READ_ONLY)
                   ? OD_TENSOR_READ_ONLY
                   : 0,
      .release = is_versioned ? release_versioned : release_legacy,
      .user_data = managed};
  const DLTensor *given =
      is_versioned ? &versioned->dl_tensor : &((DLManagedTensor *)managed)->dl_tensor;
  od_tensor *tensor = NULL;
  if (is_versioned && versioned->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED &&
      given->dtype.bits < 8) {
    return PyErr_Format(PyExc_BufferError, "opdock takes 4-bit elements only if they are packed");
  }
  int64_t room[2 * MOST_AXES];
  if (!describe_import(self, given, room, &borrowed, &tensor)) return NULL;
  // After a copy the producer's memory is not needed, so the capsule stays its owner and releases
  // it.
  if (tensor) return tensor_wrap(tensor);
  if (PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor") < 0 ||
      !raise_unless_ok(od_tensor_borrow(&borrowed, &tensor))) {
    return NULL;
  }
  return tensor_wrap(tensor);
}

PyObject *context_cuda_stream(context_object *self, PyObject *args) {
  int ordinal;
  od_stream *stream = NULL;
  if (!PyArg_ParseTuple(args, "i", &ordinal) || !context_enter(self)) return NULL;
  const bool is_ok =
      raise_unless_ok(WITHOUT_GIL(cuda_default_stream(self->context, ordinal, &stream)));
  PyObject *handle = is_ok ? PyLong_FromVoidPtr(cuda_of(stream)->native_stream(stream)) : NULL;
  context_leave(self);
  return handle;
}

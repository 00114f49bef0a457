// DLPack, in both directions. The structs are declared here because Debian's header is older than
// version 1.0.
#include "sdk/frameworks/common/cuda_sharing.h"
#include "sdk/frameworks/common/dtype_map.h"
#include "sdk/python/native/native.h"

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_VULKAN = 7, DL_OTHER = 12 };
enum { DL_READ_ONLY = 1, DL_COPIED = 2 };
enum { DL_MAJOR_VERSION = 1, DL_LEGACY_STREAM = 1, DL_NO_STREAM = -1 };

typedef struct dl_tensor {
  void *data;
  int32_t device_type;
  int32_t device_index;
  int32_t rank;
  uint8_t kind;
  uint8_t bits;
  uint16_t lanes;
  const int64_t *dims;
  const int64_t *strides;
  uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
  dl_tensor tensor;
  void *owner;
  void (*destroy)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
  uint32_t major;
  uint32_t minor;
  void *owner;
  void (*destroy)(struct dl_versioned *self);
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned;

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

#define DL_DTYPE(kind, bits) ((kind) << 8 | (bits))
static const dtype_code dtypes[] = {
    {OD_FLOAT32, DL_DTYPE(2, 32)},   {OD_FLOAT64, DL_DTYPE(2, 64)},
    {OD_FLOAT16, DL_DTYPE(2, 16)},   {OD_BFLOAT16, DL_DTYPE(4, 16)},
    {OD_INT8, DL_DTYPE(0, 8)},       {OD_INT16, DL_DTYPE(0, 16)},
    {OD_INT32, DL_DTYPE(0, 32)},     {OD_INT64, DL_DTYPE(0, 64)},
    {OD_UINT8, DL_DTYPE(1, 8)},      {OD_UINT16, DL_DTYPE(1, 16)},
    {OD_UINT32, DL_DTYPE(1, 32)},    {OD_UINT64, DL_DTYPE(1, 64)},
    {OD_COMPLEX64, DL_DTYPE(5, 64)}, {OD_COMPLEX128, DL_DTYPE(5, 128)},
    {OD_BOOL, DL_DTYPE(6, 8)},       {0}};

static void place_of(od_stream *stream, dl_tensor *out) {
  const od_cuda *cuda = cuda_of(stream);
  out->device_type = cuda ? DL_CUDA : DL_CPU;
  out->device_index = cuda ? cuda->ordinal : 0;
  if (cuda || !stream) return;
  out->device_type = strcmp(stream->device->kind, "vulkan") == 0 ? DL_VULKAN : DL_OTHER;
  out->device_index = stream->device->index;
}

PyObject *tensor_dlpack_device(PyObject *self, PyObject *unused) {
  (void)unused;
  dl_tensor place;
  place_of(((tensor_object *)self)->tensor->stream, &place);
  return Py_BuildValue("(ii)", place.device_type, place.device_index);
}

// The consumer may have work queued on the memory, on streams that opdock does not know.
static void end_export(od_tensor *tensor, void *managed) {
  if (tensor->stream) cuda_drain_device(tensor->stream);
  od_tensor_release(tensor);
  free(managed);
}

static void destroy_legacy(dl_legacy *self) { end_export(self->owner, self); }

static void destroy_versioned(dl_versioned *self) { end_export(self->owner, self); }

static void release_legacy(void *managed) {
  dl_legacy *self = managed;
  if (self->destroy) self->destroy(self);
}

static void release_versioned(void *managed) {
  dl_versioned *self = managed;
  if (self->destroy) self->destroy(self);
}

// A consumer renames the capsule, and so takes over.
static void destroy_capsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, legacy_name)) {
    release_legacy(PyCapsule_GetPointer(capsule, legacy_name));
  } else if (PyCapsule_IsValid(capsule, versioned_name)) {
    release_versioned(PyCapsule_GetPointer(capsule, versioned_name));
  }
}

// Takes over the reference.
static PyObject *make_capsule(od_tensor *tensor, int32_t code, bool is_versioned, uint64_t flags) {
  void *data = tensor->stream ? cuda_of(tensor->stream)->address(tensor->span) : tensor->data;
  dl_tensor shared = {.data = tensor->count ? data : NULL,
                      .rank = (int32_t)tensor->rank,
                      .kind = (uint8_t)(code >> 8),
                      .bits = (uint8_t)code,
                      .lanes = 1,
                      .dims = tensor->dims,
                      .strides = tensor->strides};
  place_of(tensor->stream, &shared);
  if (tensor->flags & OD_TENSOR_READ_ONLY) flags |= DL_READ_ONLY;
  void *managed = malloc(sizeof(dl_versioned));
  if (managed && is_versioned) {
    *(dl_versioned *)managed =
        (dl_versioned){DL_MAJOR_VERSION, 0, tensor, destroy_versioned, flags, shared};
  } else if (managed) {
    *(dl_legacy *)managed = (dl_legacy){shared, tensor, destroy_legacy};
  }
  const char *name = is_versioned ? versioned_name : legacy_name;
  PyObject *capsule = managed ? PyCapsule_New(managed, name, destroy_capsule) : PyErr_NoMemory();
  if (!capsule) end_export(tensor, managed);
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
  if (!stream || (intptr_t)consumer == DL_NO_STREAM) return OD_OK;
  return cuda_order(stream, cuda_of(stream)->native_stream(stream), consumer);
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
  dl_tensor here;
  place_of(source->stream, &here);
  int major = 0, minor = 0, type = here.device_type, index = here.device_index;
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
  if (type != DL_CPU &&
      (type != DL_CUDA || type != here.device_type || index != here.device_index)) {
    return refuse(source, "only a copy on the CPU can be asked for");
  }
  od_stream *stream = type == DL_CPU ? NULL : source->stream;
  // Before version 1.0, nothing says that memory is read-only.
  const bool is_versioned = major >= DL_MAJOR_VERSION;
  const bool copies = copy == Py_True || stream != source->stream ||
                      (source->flags & OD_TENSOR_READ_ONLY && !is_versioned);
  if (copies && copy == Py_False) return refuse(source, "it would need a copy");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA names its default streams by small numbers.
  void *follower = consumer == Py_None ? (void *)DL_LEGACY_STREAM : PyLong_AsVoidPtr(consumer);
  od_tensor *shared = NULL;
  if (PyErr_Occurred()) return NULL;
  if (consumer != Py_None && (intptr_t)follower != DL_NO_STREAM &&
      (!stream || (intptr_t)follower < 0)) {
    return PyErr_Format(PyExc_ValueError, "%R is not a stream of %s", consumer,
                        stream ? stream->device->name : "the CPU");
  }
  if (raise_unless_ok(
          copies || stream
              ? WITHOUT_GIL(ready_for_consumer(source, stream, copies, follower, &shared))
              : ready_for_consumer(source, stream, copies, follower, &shared))) {
    return make_capsule(shared, code, is_versioned, copies ? DL_COPIED : 0);
  }
  od_tensor_release(shared);
  return NULL;
}

// Sets `*out_tensor` to a copy if the memory is strided, and otherwise points `borrowed` at it.
static od_status import_from_cuda(od_context *context, int32_t ordinal, od_borrowed *borrowed,
                                  od_tensor **out_tensor) {
  od_stream *stream;
  OD_TRY(cuda_default_stream(context, ordinal, &stream));
  return cuda_is_dense(borrowed) ? cuda_point_at(borrowed, stream, borrowed->data)
                                 : cuda_gather(borrowed, stream, out_tensor);
}

static bool describe_import(context_object *self, const dl_tensor *given, od_borrowed *borrowed,
                            od_tensor **out_copy) {
  borrowed->dtype = dtype_of_code(dtypes, DL_DTYPE(given->kind, given->bits));
  borrowed->shape = od_shape_of(given->rank, given->dims);
  borrowed->strides = given->strides;
  borrowed->data = given->data ? (char *)given->data + given->byte_offset : NULL;
  if (!borrowed->dtype || given->lanes != 1) {
    return PyErr_Format(PyExc_TypeError,
                        "opdock lacks DLPack's dtype of code %d, %d bits, %d lanes", given->kind,
                        given->bits, given->lanes);
  }
  if (given->device_type == DL_CPU || given->device_type == DL_CUDA_HOST) return true;
  if (given->device_type != DL_CUDA) {
    return PyErr_Format(PyExc_BufferError, "opdock cannot use memory on DLPack's device type %d",
                        given->device_type);
  }
  return IN_CONTEXT(self, import_from_cuda(self->context, given->device_index, borrowed, out_copy));
}

PyObject *context_from_capsule(context_object *self, PyObject *capsule) {
  const bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
  void *managed = PyCapsule_GetPointer(capsule, is_versioned ? versioned_name : legacy_name);
  if (!managed) return NULL;
  const dl_versioned *versioned = managed;
  if (is_versioned && versioned->major != DL_MAJOR_VERSION) {
    return PyErr_Format(PyExc_BufferError, "opdock reads DLPack 1, not %u", versioned->major);
  }
  od_borrowed borrowed = {
      .struct_size = sizeof borrowed,
      .flags = is_versioned && versioned->flags & DL_READ_ONLY ? OD_TENSOR_READ_ONLY : 0,
      .release = is_versioned ? release_versioned : release_legacy,
      .user_data = managed};
  const dl_tensor *given = is_versioned ? &versioned->tensor : &((dl_legacy *)managed)->tensor;
  od_tensor *tensor = NULL;
  if (!describe_import(self, given, &borrowed, &tensor)) return NULL;
  // A copy needs the memory no longer, so the capsule keeps it and releases it.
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

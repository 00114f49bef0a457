// Python's buffer protocol, in both directions. For NumPy it shares memory faster than DLPack does.
#include "sdk/python/native/native.h"

static od_dtype dtype_of_format(const char *format, Py_ssize_t bytes) {
  if (!format) return OD_UINT8;
  if (*format == '@' || *format == '=' || *format == (PY_LITTLE_ENDIAN ? '<' : '>')) format++;
  if (*format == 'Z') {
    if (strcmp(format, "Zf") == 0) return OD_COMPLEX64;
    return strcmp(format, "Zd") == 0 ? OD_COMPLEX128 : OD_DTYPE_UNKNOWN;
  }
  static const od_dtype dtypes[128] = {
      ['f'] = OD_FLOAT32, ['d'] = OD_FLOAT64, ['e'] = OD_FLOAT16, ['?'] = OD_BOOL,
      ['b'] = OD_INT8,    ['h'] = OD_INT16,   ['i'] = OD_INT32,   ['q'] = OD_INT64,
      ['B'] = OD_UINT8,   ['H'] = OD_UINT16,  ['I'] = OD_UINT32,  ['Q'] = OD_UINT64};
  if (!format[0] || format[1] || format[0] & 0x80) return OD_DTYPE_UNKNOWN;
  if (*format == 'l') return bytes == 8 ? OD_INT64 : OD_INT32;
  if (*format == 'L') return bytes == 8 ? OD_UINT64 : OD_UINT32;
  return dtypes[(unsigned char)*format];
}

static void give_back(Py_buffer *view) {
  PyBuffer_Release(view);
  PyMem_Free(view);
}

static void give_back_on_any_thread(void *view) {
  PyGILState_STATE gil;
  if (!take_gil(&gil)) return;
  give_back(view);
  PyGILState_Release(gil);
}

// Returns false if any element is misaligned, as happens in a field of a packed record array.
static bool read_layout(const Py_buffer *view, od_dtype dtype, int64_t *dims, int64_t *strides) {
  const int shift = __builtin_ctzll(od_dtype_size(dtype));
  const bool is_pair = dtype == OD_COMPLEX64 || dtype == OD_COMPLEX128;
  uint64_t offsets = (uintptr_t)view->buf << is_pair;
  for (int axis = 0; axis < view->ndim; axis++) {
    dims[axis] = view->shape[axis];
    if (!view->strides) continue;
    strides[axis] = view->strides[axis] >> shift;
    offsets |= (uint64_t)view->strides[axis];
  }
  return (offsets & (od_dtype_size(dtype) - 1)) == 0;
}

bool tensor_from_buffer(PyObject *object, od_tensor **out_tensor) {
  *out_tensor = NULL;
  // A bytes object counts as a string, not as a vector of numbers.
  if (!PyObject_CheckBuffer(object) || PyBytes_Check(object)) return true;
  Py_buffer *view = PyMem_Malloc(sizeof *view);
  if (!view) return PyErr_NoMemory();
  if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO) < 0) {
    PyMem_Free(view);
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyErr_Clear();
    return true;
  }
  int64_t dims[PyBUF_MAX_NDIM], strides[PyBUF_MAX_NDIM];
  const od_dtype dtype = dtype_of_format(view->format, view->itemsize);
  if (!dtype || od_dtype_size(dtype) != (uint64_t)view->itemsize || view->ndim > PyBUF_MAX_NDIM ||
      !read_layout(view, dtype, dims, strides)) {
    give_back(view);
    return true;
  }
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = dtype,
                                .shape = {view->ndim, dims},
                                .strides = view->strides ? strides : NULL,
                                .data = view->buf,
                                .flags = view->readonly ? OD_TENSOR_READ_ONLY : 0,
                                .release = give_back_on_any_thread,
                                .user_data = view};
  return raise_unless_ok(od_tensor_borrow(&borrowed, out_tensor));
}

static bool asks_for(int flags, int wanted) { return (flags & wanted) == wanted; }

static const char *why_no_buffer(const od_tensor *tensor, const char *format, int flags) {
  if (tensor->stream) return "it is on a device";
  if (!format) return "buffers lack its dtype";
  if (flags & PyBUF_WRITABLE && tensor->flags & OD_TENSOR_READ_ONLY) return "it is read-only";
  const bool needs_columns = asks_for(flags, PyBUF_F_CONTIGUOUS);
  if (needs_columns && tensor->rank > 1) return "it is not in Fortran's order";
  const bool needs_dense = needs_columns || !asks_for(flags, PyBUF_STRIDES) ||
                           asks_for(flags, PyBUF_C_CONTIGUOUS) ||
                           asks_for(flags, PyBUF_ANY_CONTIGUOUS);
  return needs_dense && !(tensor->flags & OD_TENSOR_CONTIGUOUS) ? "it is strided" : NULL;
}

int tensor_get_buffer(PyObject *self, Py_buffer *view, int flags) {
  _Static_assert(sizeof(long) == sizeof(int64_t), "NumPy's int64 has the format of a long");
  static char *const formats[OD_DTYPE_END] = {
      [OD_FLOAT16] = "e",    [OD_FLOAT32] = "f",    [OD_FLOAT64] = "d", [OD_BOOL] = "?",
      [OD_INT8] = "b",       [OD_INT16] = "h",      [OD_INT32] = "i",   [OD_INT64] = "l",
      [OD_UINT8] = "B",      [OD_UINT16] = "H",     [OD_UINT32] = "I",  [OD_UINT64] = "L",
      [OD_COMPLEX64] = "Zf", [OD_COMPLEX128] = "Zd"};
  const od_tensor *tensor = ((tensor_object *)self)->tensor;
  const char *flaw = why_no_buffer(tensor, formats[tensor->dtype], flags);
  Py_ssize_t *strides = flaw ? NULL : PyMem_New(Py_ssize_t, tensor->rank);
  if (!strides) {
    view->obj = NULL;
    PyErr_Format(PyExc_BufferError, "the tensor gives no buffer: %s",
                 flaw ? flaw : "out of memory");
    return -1;
  }
  const Py_ssize_t item_bytes = (Py_ssize_t)od_dtype_size(tensor->dtype);
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    strides[axis] = tensor->strides[axis] * item_bytes;
  }
  const bool has_shape = asks_for(flags, PyBUF_ND);
  *view = (Py_buffer){.buf = tensor->data,
                      .obj = Py_NewRef(self),
                      .len = (Py_ssize_t)od_tensor_bytes(tensor),
                      .itemsize = item_bytes,
                      .readonly = (tensor->flags & OD_TENSOR_READ_ONLY) != 0,
                      .ndim = has_shape ? (int)tensor->rank : 1,
                      .format = flags & PyBUF_FORMAT ? formats[tensor->dtype] : NULL,
                      .shape = has_shape && tensor->rank ? (Py_ssize_t *)tensor->dims : NULL,
                      .strides = asks_for(flags, PyBUF_STRIDES) && tensor->rank ? strides : NULL,
                      .internal = strides};
  return 0;
}

void tensor_release_buffer(PyObject *self, Py_buffer *view) {
  (void)self;
  PyMem_Free(view->internal);
}

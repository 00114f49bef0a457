// What the files of the extension module share. Unless it says otherwise, a function is called with
// the GIL, and fails by setting an exception and returning null or false.
#ifndef SDK_PYTHON_NATIVE_NATIVE_H_
#define SDK_PYTHON_NATIVE_NATIVE_H_

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "opdock/opdock.h"
#include "sdk/common/arena.h"

// ---- module.c

// Consumes an error, and raises it.
void raise_status(od_status status);

static inline bool raise_unless_ok(od_status status) {
  if (status) raise_status(status);
  return !status;
}

// Calls a function of the package's module opdock._hooks. `format` builds a tuple of arguments.
PyObject *call_hook(const char *name, const char *format, ...);

// Clears the pending exception, and returns it as a status.
od_status status_of_exception(void);

// Takes the GIL in a callback from the core, on any thread. False if the interpreter has shut down.
static inline bool take_gil(PyGILState_STATE *out_state) {
  if (!Py_IsInitialized()) return false;
  *out_state = PyGILState_Ensure();
  return true;
}

// Drops a reference, on any thread.
void release_object(void *object);

// Makes an instance that is all zeros, and has `fill` set it up.
PyObject *new_instance(PyTypeObject *type, PyObject *args,
                       bool (*fill)(PyObject *self, PyObject *args, arena *memory));

// Frees an instance of a heap type, after its fields.
void free_instance(PyObject *self);

// A tuple of `convert` applied to each index.
PyObject *tuple_of(int64_t count, PyObject *(*convert)(const void *from, int64_t index),
                   const void *from);

// Evaluates a call into the core without the GIL. The core may wait for a lock whose holder runs a
// Python kernel, so even short calls need this.
#define WITHOUT_GIL(call)                          \
  __extension__({                                  \
    PyThreadState *released = PyEval_SaveThread(); \
    od_status outcome = (call);                    \
    PyEval_RestoreThread(released);                \
    outcome;                                       \
  })

// ---- context.c

typedef struct context_object {
  PyObject_HEAD od_context *context;
  od_stream *stream;  // Where ops run if no input is on a device.
  int64_t users;      // If it is closed while in use, the last user releases it.
  bool is_closed;
} context_object;

extern PyType_Spec context_spec;
extern PyTypeObject *context_type;

// Keeps `self->context` valid until context_leave. It fails once the context is closed.
bool context_enter(context_object *self);
void context_leave(context_object *self);

// Evaluates a call that uses the context, without the GIL, and says whether it succeeded.
#define IN_CONTEXT(self, call)                              \
  (context_enter(self) && __extension__({                   \
     const bool is_ok = raise_unless_ok(WITHOUT_GIL(call)); \
     context_leave(self);                                   \
     is_ok;                                                 \
   }))

// ---- values.c

// Accepts the name of a dtype, or anything that the hook dtype_name accepts.
bool dtype_from_python(PyObject *value, od_dtype *out_dtype);

// Accepts None, or a sequence of sizes and Nones.
bool shape_from_python(PyObject *value, arena *memory, od_shape *out_shape);
PyObject *shape_to_python(od_shape shape);

// The attribute points into `memory`, or into objects that are appended to the list `*kept`. That
// list is created when it is first needed.
bool attr_from_python(PyObject *value, arena *memory, PyObject **kept, od_attr *attr);
PyObject *attr_to_python(const od_attr *attr);

// ---- schema.c

// The arguments of opdock.Schema.
PyObject *schema_to_python(const od_schema *schema);

// ---- tensor.c

typedef struct tensor_object {
  PyObject_HEAD od_tensor *tensor;
} tensor_object;

extern PyType_Spec tensor_spec;
extern PyTypeObject *tensor_type;

// Takes over the reference, even on failure.
PyObject *tensor_wrap(od_tensor *tensor);

// Wraps each tensor in the same way, and returns a tuple.
PyObject *tensors_wrap(od_tensor **tensors, int64_t count);

// The result is borrowed from the object.
const od_tensor *tensor_unwrap(PyObject *object);

// Unwraps each item of a tuple. None gives null, for an optional input that is left out.
const od_tensor **tensors_unwrap(PyObject *tuple, arena *memory);

PyObject *tensor_from_bytes(PyObject *module, PyObject *args);

// ---- scalar.c

// Makes a scalar of a Python bool, int or float. It gives null, with no exception, for any other
// object, and for a number that the package's Python must judge.
bool tensor_from_number(PyObject *number, od_dtype dtype, od_tensor **out_tensor);

// ---- buffer.c

// Borrows an object's buffer. It gives null, with no exception, if there is none that opdock reads.
bool tensor_from_buffer(PyObject *object, od_tensor **out_tensor);
int tensor_get_buffer(PyObject *self, Py_buffer *view, int flags);
void tensor_release_buffer(PyObject *self, Py_buffer *view);

// ---- exports.c. Neither function needs the GIL.

// Takes over an export's reference, and its block from malloc. That is null if none was made.
void export_end(od_tensor *tensor, void *managed);

// Releases the ended exports of the stream's CUDA device, after waiting for all of that device.
void exports_release_ended(od_stream *stream);

// ---- dlpack.c

PyObject *tensor_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *tensor_dlpack_device(PyObject *self, PyObject *unused);
PyObject *context_from_capsule(context_object *self, PyObject *args);
PyObject *context_cuda_stream(context_object *self, PyObject *args);

// ---- sweep.c

// Runs a shape function for each size in a range. Returns the first size for which the output's
// size differs from it, or the end of the range if there is none. `args` are the arguments of
// Op._first_unequal, and `specs` are its inputs, whose dims are overwritten.
PyObject *sweep_sizes(od_context *context, const od_op_call *call, const od_tensor_spec *specs,
                      PyObject *args, arena *memory);

// ---- op.c, kernel.c, model.c

extern PyType_Spec op_spec, model_spec, session_spec;
extern PyTypeObject *model_type;

PyObject *context_register_op(context_object *self, PyObject *args);
PyObject *context_register_kernel(context_object *self, PyObject *args);

#endif  // SDK_PYTHON_NATIVE_NATIVE_H_

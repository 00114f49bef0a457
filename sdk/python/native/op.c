// The type _native.Op. It handles common calls itself, and leaves the others to its Python
// subclass.
#include "sdk/frameworks/common/cuda_sharing.h"
#include "sdk/python/native/native.h"

enum { USUAL_TENSORS = 8 };

typedef struct op_object {
  PyObject_HEAD context_object *context;
  const od_schema *schema;  // Valid while the context is entered.
  bool is_simple;           // It is stateless, and has few arguments and no lists of tensors.
} op_object;

// A call's attributes, and what they point into.
typedef struct request {
  od_op_call call;
  PyObject *kept;
  arena memory;
  arena_buffer buffer;
} request;

static const od_attr_schema *find_attr(const od_schema *schema, const char *name) {
  for (int64_t i = 0; name && i < schema->attr_count; i++) {
    if (strcmp(schema->attrs[i]->name, name) == 0) return schema->attrs[i];
  }
  return NULL;
}

static bool are_simple(const od_schema *schema, const od_arg_schema *const *args, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const od_attr_schema *type = find_attr(schema, args[i]->type_attr);
    if (args[i]->count_attr || (type && type->kind & OD_ATTR_LIST)) return false;
  }
  return count <= USUAL_TENSORS;
}

static PyObject *new_op(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  (void)keywords;
  context_object *context;
  const char *name;
  if (!PyArg_ParseTuple(args, "O!s", context_type, &context, &name) || !context_enter(context)) {
    return NULL;
  }
  const od_schema *schema = NULL;
  op_object *self =
      raise_unless_ok(WITHOUT_GIL(od_context_find_op(context->context, name, &schema)))
          ? (op_object *)PyType_GenericAlloc(type, 0)
          : NULL;
  if (self) {
    self->context = (context_object *)Py_NewRef((PyObject *)context);
    self->schema = schema;
    self->is_simple = !(schema->flags & OD_OP_STATEFUL) &&
                      are_simple(schema, schema->inputs, schema->input_count) &&
                      are_simple(schema, schema->outputs, schema->output_count);
  }
  context_leave(context);
  return (PyObject *)self;
}

static void free_op(PyObject *self) {
  Py_DECREF(((op_object *)self)->context);
  free_instance(self);
}

static bool name_the_attr(const od_schema *schema, const char *name) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_XDECREF(call_hook("raise_for_attr", "(ssN)", schema->name, name, value));
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return false;
}

// None stands for the default. The core reports a name that the op lacks.
static bool read_attrs(request *self, const od_schema *schema, PyObject *given) {
  od_attr *attrs = ARENA_NEW(&self->memory, od_attr, PyDict_Size(given));
  if (!attrs) return PyErr_NoMemory();
  self->call.attrs = attrs;
  PyObject *key, *value;
  for (Py_ssize_t position = 0; PyDict_Next(given, &position, &key, &value);) {
    const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
    if (!name) return false;
    const od_attr_schema *declared = find_attr(schema, name);
    const bool is_note = name[0] == '_';
    if (value == Py_None && (declared || is_note)) continue;
    od_attr *attr = &attrs[self->call.attr_count++];
    *attr = declared ? od_attr_zero(name, declared->kind) : od_attr_string(name, "");
    if ((declared || is_note) && !attr_from_python(value, &self->memory, &self->kept, attr)) {
      return name_the_attr(schema, name);
    }
  }
  return true;
}

// request_end must follow, even after a failure. `attrs` may be null.
static inline bool request_begin(request *self, const op_object *op, PyObject *attrs) {
  self->call = (od_op_call){
      .struct_size = sizeof(od_op_call), .op = op->schema->name, .stream = op->context->stream};
  self->kept = NULL;
  self->memory = arena_in(&self->buffer);
  return !attrs || read_attrs(self, op->schema, attrs);
}

static inline void request_end(request *self) {
  Py_XDECREF(self->kept);
  arena_free(&self->memory);
}

// An op runs on the device of its first input that has one, which another context may have made.
static inline od_status run_near_inputs(od_context *context, od_op_call *call,
                                        const od_tensor *const *inputs, int64_t input_count,
                                        od_tensor **outputs, int64_t *output_count) {
  for (int64_t i = 0; i < input_count; i++) {
    if (!inputs[i] || !inputs[i]->stream) continue;
    if (inputs[i]->stream == call->stream) break;
    OD_TRY(od_context_stream(context, inputs[i]->stream->device->name, &call->stream));
    break;
  }
  return od_run(context, call, inputs, input_count, outputs, output_count);
}

static PyObject *run_simple(op_object *self, const od_tensor *const *inputs, PyObject *attrs) {
  request made;
  od_tensor *outputs[USUAL_TENSORS];
  int64_t count = USUAL_TENSORS;
  const bool is_ok =
      request_begin(&made, self, attrs) &&
      raise_unless_ok(WITHOUT_GIL(run_near_inputs(self->context->context, &made.call, inputs,
                                                  self->schema->input_count, outputs, &count)));
  request_end(&made);
  if (!is_ok) return NULL;
  if (count == 1) return tensor_wrap(outputs[0]);
  return count ? tensors_wrap(outputs, count) : Py_NewRef(Py_None);
}

// The dtype that a number takes: its input's own, or that of an array with the same type attribute.
static od_dtype dtype_for_number(const od_schema *schema, int64_t index,
                                 const od_tensor *const *inputs, PyObject *attrs) {
  const od_arg_schema *arg = schema->inputs[index];
  if (!arg->type_attr) return arg->dtype;
  if (attrs && PyDict_GetItemString(attrs, arg->type_attr)) return OD_DTYPE_UNKNOWN;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const char *other = schema->inputs[i]->type_attr;
    if (inputs[i] && other && strcmp(other, arg->type_attr) == 0) return inputs[i]->dtype;
  }
  const od_attr *fallback = find_attr(schema, arg->type_attr)->default_value;
  return fallback ? fallback->value.type : OD_DTYPE_UNKNOWN;
}

// The inputs of a usual call. One that is null is optional and left out.
typedef struct usual_inputs {
  const od_tensor *tensors[USUAL_TENSORS];
  od_tensor *made[USUAL_TENSORS];
  int64_t made_count;
  bool are_complete;
} usual_inputs;

static bool read_arrays(PyObject *args, usual_inputs *self) {
  for (int64_t i = 0; i < Py_SIZE(args); i++) {
    PyObject *argument = PyTuple_GetItem(args, i);
    if (Py_TYPE(argument) == tensor_type) {
      self->tensors[i] = ((tensor_object *)argument)->tensor;
    } else if (argument != Py_None && !PyFloat_CheckExact(argument) &&
               !PyLong_CheckExact(argument) && !PyBool_Check(argument)) {
      od_tensor *borrowed;
      if (!tensor_from_buffer(argument, &borrowed)) return false;
      if (!borrowed) return true;
      self->tensors[i] = self->made[self->made_count++] = borrowed;
      // A scalar date or duration of NumPy's offers its bytes as a vector.
      if (borrowed->dtype == OD_UINT8 && borrowed->rank && !PySequence_Check(argument)) return true;
    }
  }
  self->are_complete = true;
  return true;
}

static bool read_usual_inputs(const od_schema *schema, PyObject *args, PyObject *attrs,
                              usual_inputs *self) {
  if (!read_arrays(args, self)) return false;
  for (int64_t i = 0; self->are_complete && i < schema->input_count; i++) {
    if (self->tensors[i]) continue;
    const od_arg_schema *arg = schema->inputs[i];
    PyObject *argument = i < Py_SIZE(args) ? PyTuple_GetItem(args, i) : Py_None;
    if (argument == Py_None) {
      self->are_complete =
          arg->flags & OD_ARG_OPTIONAL && !(attrs && PyDict_GetItemString(attrs, arg->name));
      continue;
    }
    od_tensor *scalar = NULL;
    if (!(arg->flags & OD_ARG_MUTABLE) &&
        !tensor_from_number(argument, dtype_for_number(schema, i, self->tensors, attrs), &scalar)) {
      return false;
    }
    self->are_complete = scalar;
    if (scalar) self->tensors[i] = self->made[self->made_count++] = scalar;
  }
  return true;
}

// Gives NotImplemented if an argument is neither a tensor, a buffer nor a plain number.
static PyObject *call_simple(op_object *self, PyObject *args, PyObject *attrs) {
  usual_inputs inputs = {0};
  PyObject *result = NULL;
  if (read_usual_inputs(self->schema, args, attrs, &inputs)) {
    result = inputs.are_complete ? run_simple(self, inputs.tensors, attrs)
                                 : Py_NewRef(Py_NotImplemented);
  }
  while (inputs.made_count) od_tensor_release(inputs.made[--inputs.made_count]);
  return result;
}

static PyObject *call_op(op_object *self, PyObject *args, PyObject *keywords) {
  if (!context_enter(self->context)) return NULL;
  PyObject *result = self->is_simple && Py_SIZE(args) <= self->schema->input_count
                         ? call_simple(self, args, keywords)
                         : Py_NewRef(Py_NotImplemented);
  context_leave(self->context);
  if (result != Py_NotImplemented) return result;
  Py_DECREF(result);
  return PyObject_CallMethod((PyObject *)self, "_call_in_general", "OO", args,
                             keywords ? keywords : Py_None);
}

static PyObject *run_flat(op_object *self, request *made, PyObject *tensors) {
  const od_tensor **inputs = tensors_unwrap(tensors, &made->memory);
  if (!inputs) return NULL;
  for (int64_t room = USUAL_TENSORS;;) {
    int64_t count = room;
    od_tensor **outputs = ARENA_NEW(&made->memory, od_tensor *, room);
    if (!outputs) return PyErr_NoMemory();
    od_status status = WITHOUT_GIL(run_near_inputs(self->context->context, &made->call, inputs,
                                                   Py_SIZE(tensors), outputs, &count));
    if (count <= room) return raise_unless_ok(status) ? tensors_wrap(outputs, count) : NULL;
    od_status_free(status);
    room = count;
  }
}

// The core calls this without the GIL, so it takes the GIL itself.
static od_status append_spec(void *list, int64_t index, od_tensor_spec output) {
  (void)index;
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *spec =
      Py_BuildValue("(sN)", od_dtype_name(output.dtype), shape_to_python(output.shape));
  od_status status = spec && PyList_Append(list, spec) == 0 ? OD_OK : status_of_exception();
  Py_XDECREF(spec);
  PyGILState_Release(gil);
  return status;
}

// Each input is a tensor, whose value is then known, a pair of dtype and shape, or None if it
// is left out.
static od_tensor_spec *read_specs(PyObject *given, arena *memory) {
  od_tensor_spec *specs = ARENA_NEW(memory, od_tensor_spec, Py_SIZE(given));
  if (!specs) return (od_tensor_spec *)PyErr_NoMemory();
  for (int64_t i = 0; i < Py_SIZE(given); i++) {
    PyObject *input = PyTuple_GetItem(given, i), *dtype, *shape;
    specs[i] = (od_tensor_spec){0};
    if (input == Py_None) {
      specs[i] = od_spec_like(NULL);
    } else if (Py_TYPE(input) == tensor_type) {
      specs[i].value = tensor_unwrap(input);
    } else if (!PyArg_Parse(input, "(OO)", &dtype, &shape) ||
               !dtype_from_python(dtype, &specs[i].dtype) ||
               !shape_from_python(shape, memory, &specs[i].shape)) {
      return NULL;
    }
  }
  return specs;
}

static PyObject *infer_flat(op_object *self, request *made, PyObject *given) {
  const od_tensor_spec *specs = read_specs(given, &made->memory);
  if (!specs) return NULL;
  PyObject *outputs = PyList_New(0);
  if (outputs && !raise_unless_ok(WITHOUT_GIL(od_infer(self->context->context, &made->call, specs,
                                                       Py_SIZE(given), append_spec, outputs)))) {
    Py_CLEAR(outputs);
  }
  return outputs;
}

// `args` has a tuple of inputs, with lists flattened, and a dict of attributes. `body` is given
// `argument`, or the inputs if that is null.
static PyObject *with_request(op_object *self, PyObject *args, PyObject *argument,
                              PyObject *(*body)(op_object *self, request *made, PyObject *inputs)) {
  PyObject *inputs, *attrs;
  if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &inputs, &PyDict_Type, &attrs) ||
      !context_enter(self->context)) {
    return NULL;
  }
  request made;
  PyObject *result =
      request_begin(&made, self, attrs) ? body(self, &made, argument ? argument : inputs) : NULL;
  request_end(&made);
  context_leave(self->context);
  return result;
}

static PyObject *run(op_object *self, PyObject *args) {
  return with_request(self, args, NULL, run_flat);
}

static PyObject *infer(op_object *self, PyObject *args) {
  return with_request(self, args, NULL, infer_flat);
}

static PyObject *sweep_flat(op_object *self, request *made, PyObject *args) {
  od_tensor_spec *specs = read_specs(PyTuple_GetItem(args, 0), &made->memory);
  return specs ? sweep_sizes(self->context->context, &made->call, specs, args, &made->memory)
               : NULL;
}

// For `args` that go on after the inputs and the attributes. `body` is given all of them.
static PyObject *with_longer_request(op_object *self, PyObject *args,
                                     PyObject *(*body)(op_object *self, request *made,
                                                       PyObject *args)) {
  PyObject *first_two = PyTuple_GetSlice(args, 0, 2);
  PyObject *result = first_two ? with_request(self, first_two, args, body) : NULL;
  Py_XDECREF(first_two);
  return result;
}

static PyObject *first_unequal(op_object *self, PyObject *args) {
  return with_longer_request(self, args, sweep_flat);
}

// The last of `args` is a CUDA device's number, or is negative for the CPU.
static PyObject *choose_flat(op_object *self, request *made, PyObject *args) {
  PyObject *given, *attrs;
  int ordinal;
  if (!PyArg_ParseTuple(args, "OOi", &given, &attrs, &ordinal)) return NULL;
  od_context *context = self->context->context;
  const od_tensor_spec *specs = read_specs(given, &made->memory);
  od_op_call *call = &made->call;
  call->flags = OD_NO_FALLBACK;
  call->stream = NULL;
  od_prepared *prepared;
  if (!specs ||
      (ordinal >= 0 &&
       !raise_unless_ok(WITHOUT_GIL(cuda_default_stream(context, ordinal, &call->stream)))) ||
      !raise_unless_ok(WITHOUT_GIL(od_prepare(context, call, specs, Py_SIZE(given), &prepared)))) {
    return NULL;
  }
  const od_kernel_choice *choice = od_prepared_kernel(prepared);
  PyObject *result = Py_BuildValue(
      "(NsNN)", PyUnicode_DecodeFSDefault(choice->plugin), choice->cpu_features,
      PyBool_FromLong(choice->is_capturable != 0), PyBool_FromLong(choice->is_pinned != 0));
  od_status_free(WITHOUT_GIL((od_prepared_release(prepared), OD_OK)));
  return result;
}

static PyObject *choose_kernel(op_object *self, PyObject *args) {
  return with_longer_request(self, args, choose_flat);
}

static PyObject *describe(op_object *self, PyObject *unused) {
  (void)unused;
  if (!context_enter(self->context)) return NULL;
  PyObject *fields = schema_to_python(self->schema);
  context_leave(self->context);
  return fields;
}

static PyObject *always_call_in_general(op_object *self, PyObject *unused) {
  (void)unused;
  self->is_simple = false;
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"_always_call_in_general", (PyCFunction)always_call_in_general, METH_NOARGS, NULL},
    {"_choose_kernel", (PyCFunction)choose_kernel, METH_VARARGS, NULL},
    {"_describe", (PyCFunction)describe, METH_NOARGS, NULL},
    {"_first_unequal", (PyCFunction)first_unequal, METH_VARARGS, NULL},
    {"_infer", (PyCFunction)infer, METH_VARARGS, NULL},
    {"_run", (PyCFunction)run, METH_VARARGS, NULL},
    {0}};

static PyType_Slot slots[] = {{Py_tp_new, new_op},
                              {Py_tp_dealloc, free_op},
                              {Py_tp_call, call_op},
                              {Py_tp_methods, methods},
                              {0}};

PyType_Spec op_spec = {"opdock._native.Op", sizeof(op_object), 0,
                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};

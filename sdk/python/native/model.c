// The types _native.Model and _native.Session, which opdock.Model wraps and guards with a lock.
#include "opdock/model.h"

#include <time.h>

#include "sdk/model/session_state.h"
#include "sdk/python/native/native.h"

// Taking the GIL may mean waiting for another thread, so a run does it seldom.
enum { SIGNAL_POLL_MS = 50 };

typedef struct model_object {
  PyObject_HEAD od_model *model;
} model_object;

typedef struct session_object {
  PyObject_HEAD od_session *session;
  int64_t feed_count;
  int64_t fetch_count;
  bool has_state;
} session_object;

static bool load(PyObject *untyped, PyObject *args, arena *memory) {
  model_object *self = (model_object *)untyped;
  context_object *context;
  const char *path;
  PyObject *tags;
  od_model_options options = {.struct_size = sizeof options};
  if (!PyArg_ParseTuple(args, "O!yzO!", context_type, &context, &path, &options.signature,
                        &PyTuple_Type, &tags)) {
    return false;
  }
  const char **names = ARENA_NEW(memory, const char *, Py_SIZE(tags));
  if (!names) return PyErr_NoMemory();
  for (options.tags = names; options.tag_count < Py_SIZE(tags); options.tag_count++) {
    if (!PyArg_Parse(PyTuple_GetItem(tags, options.tag_count), "s", names++)) return false;
  }
  return IN_CONTEXT(context, od_model_load(context->context, path, &options, &self->model));
}

static PyObject *new_model(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  return (void)keywords, new_instance(type, args, load);
}

static void free_model(PyObject *self) {
  Py_BEGIN_ALLOW_THREADS;
  od_model_release(((model_object *)self)->model);
  Py_END_ALLOW_THREADS;
  free_instance(self);
}

static PyObject *entry_at(const void *entries, int64_t index) {
  const od_signature_tensor *entry = ((const od_signature_tensor *const *)entries)[index];
  return Py_BuildValue("(ssN)", entry->key, od_dtype_name(entry->dtype),
                       shape_to_python(entry->shape));
}

static PyObject *signature(model_object *self, PyObject *unused) {
  (void)unused;
  const od_signature *chosen = od_model_chosen_signature(self->model);
  if (!chosen) return Py_BuildValue("(()())");
  return Py_BuildValue("(NN)", tuple_of(chosen->input_count, entry_at, chosen->inputs),
                       tuple_of(chosen->output_count, entry_at, chosen->outputs));
}

static od_status infer_input(od_model *model, const char *name, od_tensor_spec *out_spec) {
  od_output input;
  OD_TRY(od_model_find_input(model, name, &input));
  return od_graph_infer(od_model_graph(model), input, out_spec);
}

static PyObject *input_dtype(model_object *self, PyObject *given) {
  const char *name;
  od_tensor_spec spec = {0};
  if (!PyArg_Parse(given, "s", &name) ||
      !raise_unless_ok(WITHOUT_GIL(infer_input(self->model, name, &spec)))) {
    return NULL;
  }
  return Py_BuildValue("z", spec.dtype ? od_dtype_name(spec.dtype) : NULL);
}

static od_output *find_all(const od_model *model, PyObject *names, arena *memory,
                           od_status (*find)(const od_model *, const char *, od_output *)) {
  od_output *found = ARENA_NEW(memory, od_output, Py_SIZE(names));
  if (!found) return (od_output *)PyErr_NoMemory();
  for (int64_t i = 0; i < Py_SIZE(names); i++) {
    const char *name;
    if (!PyArg_Parse(PyTuple_GetItem(names, i), "s", &name) ||
        !raise_unless_ok(find(model, name, &found[i]))) {
      return NULL;
    }
  }
  return found;
}

static od_status plan_on(od_graph *graph, const char *device, od_session_options *options,
                         od_session **out_session) {
  OD_TRY(od_context_stream(od_graph_context(graph), device, &options->stream));
  return od_session_create(graph, options, out_session);
}

static bool plan(PyObject *untyped, PyObject *args, arena *memory) {
  session_object *self = (session_object *)untyped;
  model_object *from;
  PyObject *feeds, *fetches;
  const char *device;
  od_session_options options = {.struct_size = sizeof options};
  if (!PyArg_ParseTuple(args, "O!O!O!sI", model_type, &from, &PyTuple_Type, &feeds, &PyTuple_Type,
                        &fetches, &device, &options.flags)) {
    return false;
  }
  // A stateful node has one state in the model, whichever tensors a run feeds and fetches.
  options.flags |= OD_SESSION_SHARE_STATE;
  self->feed_count = options.feed_count = Py_SIZE(feeds);
  self->fetch_count = options.fetch_count = Py_SIZE(fetches);
  options.feeds = find_all(from->model, feeds, memory, od_model_find_input);
  if (options.feeds) options.fetches = find_all(from->model, fetches, memory, od_model_find_output);
  od_graph *graph = od_model_graph(from->model);
  return options.fetches &&
         raise_unless_ok(WITHOUT_GIL(plan_on(graph, device, &options, &self->session))) &&
         raise_unless_ok(WITHOUT_GIL(
             session_has_state(od_graph_context(graph), self->session, &self->has_state)));
}

static PyObject *new_session(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  return (void)keywords, new_instance(type, args, plan);
}

static void free_session(PyObject *self) {
  Py_BEGIN_ALLOW_THREADS;
  od_session_release(((session_object *)self)->session);
  Py_END_ALLOW_THREADS;
  free_instance(self);
}

static int64_t coarse_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

typedef struct signal_watch {
  int64_t next_poll_ms;
  PyObject *type, *value, *traceback;  // What a handler raised.
} signal_watch;

// Runs Python's signal handlers. One that raises, as Ctrl-C's does, stops the run.
static od_status poll_signals(void *user_data) {
  signal_watch *watch = user_data;
  PyGILState_STATE gil;
  if (!watch->type && coarse_milliseconds() >= watch->next_poll_ms && take_gil(&gil)) {
    if (PyErr_CheckSignals() < 0) PyErr_Fetch(&watch->type, &watch->value, &watch->traceback);
    PyGILState_Release(gil);
    watch->next_poll_ms = coarse_milliseconds() + SIGNAL_POLL_MS;
  }
  return watch->type ? od_errorf(OD_CANCELLED, "a signal stopped the run") : OD_OK;
}

static PyObject *run_with(session_object *self, PyObject *given, int64_t timeout_ns,
                          arena *memory) {
  const od_tensor **feeds = tensors_unwrap(given, memory);
  if (!feeds) return NULL;
  if (Py_SIZE(given) != self->feed_count) {
    return PyErr_Format(PyExc_ValueError, "the session takes %lld feeds",
                        (long long)self->feed_count);
  }
  od_tensor **fetches = ARENA_NEW(memory, od_tensor *, self->fetch_count);
  if (!fetches) return PyErr_NoMemory();
  signal_watch watch = {.next_poll_ms = coarse_milliseconds() + SIGNAL_POLL_MS};
  const od_run_options options = {.struct_size = sizeof options,
                                  .check_cancelled = poll_signals,
                                  .user_data = &watch,
                                  .timeout_ns = timeout_ns};
  od_status status = WITHOUT_GIL(od_session_run(self->session, &options, feeds, fetches));
  if (!watch.type) return raise_unless_ok(status) ? tensors_wrap(fetches, self->fetch_count) : NULL;
  for (int64_t i = 0; !status && i < self->fetch_count; i++) od_tensor_release(fetches[i]);
  od_status_free(status);
  PyErr_Restore(watch.type, watch.value, watch.traceback);
  return NULL;
}

static PyObject *run(session_object *self, PyObject *args) {
  PyObject *feeds;
  long long timeout_ns;
  if (!PyArg_ParseTuple(args, "OL", &feeds, &timeout_ns)) return NULL;
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  PyObject *fetches = run_with(self, feeds, timeout_ns, &memory);
  arena_free(&memory);
  return fetches;
}

static PyObject *has_state(session_object *self, PyObject *unused) {
  return (void)unused, PyBool_FromLong(self->has_state);
}

static PyMethodDef model_methods[] = {{"input_dtype", (PyCFunction)input_dtype, METH_O, NULL},
                                      {"signature", (PyCFunction)signature, METH_NOARGS, NULL},
                                      {0}};
static PyType_Slot model_slots[] = {
    {Py_tp_new, new_model}, {Py_tp_dealloc, free_model}, {Py_tp_methods, model_methods}, {0}};
PyType_Spec model_spec = {"opdock._native.Model", sizeof(model_object), 0, Py_TPFLAGS_DEFAULT,
                          model_slots};

static PyMethodDef session_methods[] = {{"has_state", (PyCFunction)has_state, METH_NOARGS, NULL},
                                        {"run", (PyCFunction)run, METH_VARARGS, NULL},
                                        {0}};
static PyType_Slot session_slots[] = {
    {Py_tp_new, new_session}, {Py_tp_dealloc, free_session}, {Py_tp_methods, session_methods}, {0}};
PyType_Spec session_spec = {"opdock._native.Session", sizeof(session_object), 0, Py_TPFLAGS_DEFAULT,
                            session_slots};

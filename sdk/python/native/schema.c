// An op's schema as plain tuples, which the module opdock._schema gives names to.
#include "sdk/python/native/native.h"

static PyObject *arg_at(const void *args, int64_t index) {
  const od_arg_schema *arg = ((const od_arg_schema *const *)args)[index];
  return Py_BuildValue("(szzz)", arg->name, arg->dtype ? od_dtype_name(arg->dtype) : NULL,
                       arg->type_attr, arg->count_attr);
}

static PyObject *attr_or_none(const od_attr *attr) {
  return attr ? attr_to_python(attr) : Py_NewRef(Py_None);
}

static PyObject *attr_at(const void *attrs, int64_t index) {
  static const char *const kinds[] = {"",     "int",   "float",  "bool",    "string",
                                      "type", "shape", "tensor", "function"};
  const od_attr_schema *attr = ((const od_attr_schema *const *)attrs)[index];
  return Py_BuildValue("(ssNNNNN)", attr->name, kinds[attr->kind & ~OD_ATTR_LIST],
                       PyBool_FromLong(attr->kind & OD_ATTR_LIST),
                       PyBool_FromLong(attr->default_value != NULL),
                       attr_or_none(attr->default_value), attr_or_none(attr->allowed),
                       attr->minimum ? PyLong_FromLongLong(*attr->minimum) : Py_NewRef(Py_None));
}

PyObject *schema_to_python(const od_schema *schema) {
  return Py_BuildValue("(ssssNNNN)", schema->name, schema->signature, schema->doc, schema->plugin,
                       PyBool_FromLong(schema->flags & OD_OP_STATEFUL),
                       tuple_of(schema->input_count, arg_at, schema->inputs),
                       tuple_of(schema->output_count, arg_at, schema->outputs),
                       tuple_of(schema->attr_count, attr_at, schema->attrs));
}

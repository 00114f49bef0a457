// An op's schema as plain tuples, which the module opdock._schema gives names to.
#include "sdk/python/native/native.h"

static PyObject *term_at(const void *terms, int64_t index) {
  const od_size_term *term = (const od_size_term *)terms + index;
  return Py_BuildValue("(iiL)", term->kind, term->axis, (long long)term->value);
}

static PyObject *size_at(const void *sizes, int64_t index) {
  const od_size_expression *size = (const od_size_expression *)sizes + index;
  return Py_BuildValue("(sN)", size->text, tuple_of(size->term_count, term_at, size->terms));
}

static PyObject *axis_at(const void *untyped, int64_t index) {
  const od_shape_schema *shape = untyped;
  if (index == shape->ellipsis) return Py_NewRef(Py_Ellipsis);
  return size_at(shape->axes, index - (shape->ellipsis >= 0 && index > shape->ellipsis));
}

static PyObject *arg_at(const void *args, int64_t index) {
  const od_arg_schema *arg = ((const od_arg_schema *const *)args)[index];
  const od_shape_schema *shape = arg->shape;
  return Py_BuildValue("(szzzNNN)", arg->name, arg->dtype ? od_dtype_name(arg->dtype) : NULL,
                       arg->type_attr, arg->count_attr,
                       PyBool_FromLong((arg->flags & OD_ARG_MUTABLE) != 0),
                       PyBool_FromLong((arg->flags & OD_ARG_OPTIONAL) != 0),
                       shape ? tuple_of(shape->axis_count + (shape->ellipsis >= 0), axis_at, shape)
                             : Py_NewRef(Py_None));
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
  return Py_BuildValue("(ssssNNNNzNN)", schema->name, schema->signature, schema->doc,
                       schema->plugin, PyBool_FromLong(schema->flags & OD_OP_STATEFUL),
                       tuple_of(schema->input_count, arg_at, schema->inputs),
                       tuple_of(schema->output_count, arg_at, schema->outputs),
                       tuple_of(schema->attr_count, attr_at, schema->attrs),
                       *schema->gradient ? schema->gradient : NULL,
                       PyBool_FromLong(schema->flags & OD_OP_BATCHABLE),
                       tuple_of(schema->size_count, size_at, schema->sizes));
}

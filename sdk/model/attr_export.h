// Attributes as TensorFlow's AttrValue messages.
#ifndef SDK_MODEL_ATTR_EXPORT_H_
#define SDK_MODEL_ATTR_EXPORT_H_

#include "opdock/graph.h"
#include "opdock/inspect.h"
#include "opdock/sdk/wire_writer.h"

// If the attribute is a placeholder for an attribute of the enclosing function, returns that one's
// name; otherwise null. A placeholder is stored as a function named "$NAME", so that no op accepts
// it as a value.
static inline const char *attr_placeholder(const od_attr *attr) {
  const bool is_marked = attr->kind == OD_ATTR_FUNCTION && attr->value.function.name[0] == '$';
  return is_marked ? attr->value.function.name + 1 : NULL;
}

// Writes the fields of an AttrValue.
OD_MUST_USE od_status put_attr_value(od_wire_writer *writer, const od_attr *attr);

// Writes one entry of the map of attributes in `field`.
OD_MUST_USE od_status put_attr(od_wire_writer *writer, uint32_t field, const od_attr *attr);

// Writes the dtype and length attributes that opdock infers from an operation's inputs. TensorFlow
// needs them to be explicit.
OD_MUST_USE od_status put_inferred_attrs(od_wire_writer *writer, uint32_t field, od_graph *graph,
                                         od_operation *operation, const od_schema *schema);

// How many tensors one of the operation's input or output arguments has.
int64_t argument_length(const od_operation *operation, const od_schema *schema,
                        const od_arg_schema *arg);

#endif  // SDK_MODEL_ATTR_EXPORT_H_

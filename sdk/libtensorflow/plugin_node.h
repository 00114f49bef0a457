// What a plugin's shape function and its kernel's constructor both read of a node.
#ifndef SDK_LIBTENSORFLOW_PLUGIN_NODE_H_
#define SDK_LIBTENSORFLOW_PLUGIN_NODE_H_

#include "opdock/plugin.h"
#include "sdk/libtensorflow/attr_list.h"
#include "sdk/libtensorflow/runtime.h"

// Unlike od_node_attr, this lets the callback go on after asking for what the op lacks.
OD_MUST_USE static inline od_status node_find_attr(od_node *node, const char *name,
                                                   const od_attr **out_attr) {
  const od_schema *schema;
  OD_TRY(runtime_find_op(node->op, &schema));
  const od_attr_schema *declared = find_attr_schema(schema, name);
  if (!declared) return od_errorf(OD_NOT_FOUND, "%s has no attribute '%s'", node->op, name);
  *out_attr = od_node_attr(node, name, declared->kind);
  return OD_OK;
}

#endif  // SDK_LIBTENSORFLOW_PLUGIN_NODE_H_

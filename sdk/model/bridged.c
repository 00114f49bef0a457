#include "sdk/model/bridged.h"

#include "sdk/common/attr_encoding.h"
#include "sdk/model/output_args.h"

static const char prefix[] = "Opdock";

// The decoder owns the items, so they can be changed in place.
static void restore_attr(od_attr_kind declared, od_attr *attr) {
  if (attr->kind == OD_ATTR_FLOAT) attr->value.real = attr_widen((float)attr->value.real);
  for (int64_t i = 0; attr->kind == (OD_ATTR_FLOAT | OD_ATTR_LIST) && i < attr->count; i++) {
    ((double *)attr->value.reals)[i] = attr_widen((float)attr->value.reals[i]);
  }
  // An empty list has no kind of item.
  if (declared == OD_ATTR_SHAPE &&
      (attr->kind == (OD_ATTR_INT | OD_ATTR_LIST) || attr->kind == OD_ATTR_LIST)) {
    const od_shape shape = attr_shape_of(attr->count, attr->value.integers);
    *attr = od_attr_zero(attr->name, OD_ATTR_SHAPE);
    attr->value.shape = shape;
  }
}

od_status unwrap_bridged_node(od_context *context, node_def *node) {
  const size_t length = sizeof prefix - 1;
  if (strncmp(node->op, prefix, length) != 0 || !node->op[length]) return OD_OK;
  const od_schema *schema;
  OD_TRY(find_schema(context, node->op, &schema));
  if (schema) return OD_OK;
  OD_TRY(find_schema(context, node->op + length, &schema));
  if (!schema) return OD_OK;
  node->op += length;
  for (od_attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
    for (int64_t i = 0; i < schema->attr_count; i++) {
      if (strcmp(schema->attrs[i]->name, attr->name) == 0)
        restore_attr(schema->attrs[i]->kind, attr);
    }
  }
  return OD_OK;
}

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

// Removes the attribute, and gives it. One that the node lacks has no kind.
static od_attr take_attr(node_def *node, const char *name) {
  for (int64_t i = 0; i < node->attr_count; i++) {
    const od_attr found = node->attrs[i];
    if (strcmp(found.name, name) != 0) continue;
    node->attrs[i] = node->attrs[--node->attr_count];
    return found;
  }
  return (od_attr){0};
}

static int64_t list_length(const node_def *node, const od_arg_schema *arg) {
  const char *name = arg->count_attr ? arg->count_attr : arg->type_attr;
  for (const od_attr *attr = node->attrs; name && attr < node->attrs + node->attr_count; attr++) {
    if (strcmp(attr->name, name) != 0 || attr->kind == OD_ATTR_TYPE) continue;
    return attr->kind == OD_ATTR_INT ? attr->value.integer : attr->count;
  }
  return 1;
}

// Puts a null in the place of each optional input that is left out.
static od_status restore_inputs(arena *memory, const od_schema *schema, node_def *node) {
  const char **inputs =
      arena_array(memory, node->input_count + schema->input_count, sizeof *inputs);
  if (!inputs) return od_out_of_memory();
  int64_t count = 0, next = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    if (arg->flags & OD_ARG_MUTABLE) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "node '%s': %s writes its input '%s', so this model runs only in TensorFlow",
                       node->name, schema->name, arg->name);
    }
    const char *presence = arena_format(memory, PRESENCE_ATTR_PREFIX "%s", arg->name);
    if (!presence) return od_out_of_memory();
    if (arg->flags & OD_ARG_OPTIONAL && !take_attr(node, presence).value.integer) {
      inputs[count++] = NULL;
      continue;
    }
    for (int64_t left = list_length(node, arg); left > 0 && next < node->input_count; left--)
      inputs[count++] = node->inputs[next++];
  }
  while (next < node->input_count) inputs[count++] = node->inputs[next++];
  node->inputs = inputs;
  node->input_count = count;
  return OD_OK;
}

// Finds the op that a bridge calls `name`, in which "std_" stands for "std.". A short name never
// means a standard op here, since the node was made for a plugin's own op.
static od_status find_bridged(od_context *context, arena *memory, const char *name,
                              const od_schema **out_schema) {
  OD_TRY(find_schema(context, name, out_schema));
  if (*out_schema && strcmp((*out_schema)->name, name) != 0) *out_schema = NULL;
  if (*out_schema || strncmp(name, "std_", 4) != 0) return OD_OK;
  const char *dotted = arena_format(memory, "std.%s", name + 4);
  return dotted ? find_schema(context, dotted, out_schema) : od_out_of_memory();
}

// Finds the op of the name NAME__LABEL, and gives the node that label.
static od_status find_labelled(od_context *context, arena *memory, const char *name, node_def *node,
                               const od_schema **out_schema) {
  const char *label = strstr(name, "__");
  if (!label) return OD_OK;
  const char *op = arena_format(memory, "%.*s", (int)(label - name), name);
  od_attr *attrs = arena_array(memory, node->attr_count + 1, sizeof *attrs);
  if (!op || !attrs) return od_out_of_memory();
  OD_TRY(find_bridged(context, memory, op, out_schema));
  if (!*out_schema) return OD_OK;
  for (int64_t i = 0; i < node->attr_count; i++) attrs[i] = node->attrs[i];
  attrs[node->attr_count++] = od_attr_string("_kernel", label + 2);
  node->attrs = attrs;
  return OD_OK;
}

od_status unwrap_bridged_node(od_context *context, arena *memory, node_def *node) {
  const size_t length = sizeof prefix - 1;
  if (strncmp(node->op, prefix, length) != 0 || !node->op[length]) return OD_OK;
  const od_schema *schema;
  OD_TRY(find_schema(context, node->op, &schema));
  if (schema) return OD_OK;
  OD_TRY(find_bridged(context, memory, node->op + length, &schema));
  if (!schema) OD_TRY(find_labelled(context, memory, node->op + length, node, &schema));
  if (!schema) return OD_OK;
  node->op = schema->name;
  OD_TRY(restore_inputs(memory, schema, node));
  for (od_attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
    for (int64_t i = 0; i < schema->attr_count; i++) {
      if (strcmp(schema->attrs[i]->name, attr->name) == 0)
        restore_attr(schema->attrs[i]->kind, attr);
    }
  }
  return OD_OK;
}

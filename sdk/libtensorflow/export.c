#include "sdk/libtensorflow/export.h"

#include "opdock/model.h"
#include "opdock/sdk/proto_fields.h"
#include "sdk/libtensorflow/attr_read.h"
#include "sdk/libtensorflow/buffer.h"
#include "sdk/libtensorflow/graph.h"
#include "sdk/libtensorflow/runtime.h"
#include "sdk/model/attr_export.h"
#include "sdk/model/graphdef_export.h"

static void put_arg(od_wire_writer *writer, uint32_t field, const od_schema *schema,
                    const od_arg_schema *arg) {
  const uint64_t whole = od_wire_begin(writer, field);
  const bool lists_types = !arg->count_attr && length_attr_name(schema, arg);
  od_wire_put_text(writer, OD_PB_ARG_DEF_NAME, arg->name);
  if (arg->type_attr) {
    od_wire_put_text(writer, lists_types ? OD_PB_ARG_DEF_TYPE_LIST_ATTR : OD_PB_ARG_DEF_TYPE_ATTR,
                     arg->type_attr);
  } else {
    od_wire_put_number(writer, OD_PB_ARG_DEF_TYPE, OD_WIRE_VARINT, (uint64_t)arg->dtype);
  }
  od_wire_put_nonempty(writer, OD_PB_ARG_DEF_NUMBER_ATTR, text_bytes(arg->count_attr));
  od_wire_end(writer, whole);
}

static od_status put_optional_value(od_wire_writer *writer, uint32_t field, const od_attr *value) {
  if (!value) return OD_OK;
  const uint64_t whole = od_wire_begin(writer, field);
  OD_TRY(put_attr_value(writer, value));
  od_wire_end(writer, whole);
  return OD_OK;
}

static od_status put_attr_def(od_wire_writer *writer, const od_attr_schema *attr) {
  const uint64_t whole = od_wire_begin(writer, OD_PB_OP_DEF_ATTR);
  od_wire_put_text(writer, OD_PB_ATTR_DEF_NAME, attr->name);
  od_wire_put_text(writer, OD_PB_ATTR_DEF_TYPE, attr_kind_text(attr->kind));
  OD_TRY(put_optional_value(writer, OD_PB_ATTR_DEF_DEFAULT_VALUE, attr->default_value));
  if (attr->minimum) {
    od_wire_put_number(writer, OD_PB_ATTR_DEF_HAS_MINIMUM, OD_WIRE_VARINT, true);
    od_wire_put_nonzero(writer, OD_PB_ATTR_DEF_MINIMUM, OD_WIRE_VARINT, (uint64_t)*attr->minimum);
  }
  OD_TRY(put_optional_value(writer, OD_PB_ATTR_DEF_ALLOWED_VALUES, attr->allowed));
  od_wire_end(writer, whole);
  return OD_OK;
}

static od_status put_op_def(od_wire_writer *writer, const od_schema *schema) {
  od_wire_put_text(writer, OD_PB_OP_DEF_NAME, schema->name);
  for (int64_t i = 0; i < schema->input_count; i++)
    put_arg(writer, OD_PB_OP_DEF_INPUT_ARG, schema, schema->inputs[i]);
  for (int64_t i = 0; i < schema->output_count; i++)
    put_arg(writer, OD_PB_OP_DEF_OUTPUT_ARG, schema, schema->outputs[i]);
  for (int64_t i = 0; i < schema->attr_count; i++) OD_TRY(put_attr_def(writer, schema->attrs[i]));
  od_wire_put_nonzero(writer, OD_PB_OP_DEF_IS_STATEFUL, OD_WIRE_VARINT,
                      schema->flags & OD_OP_STATEFUL);
  return OD_OK;
}

od_status put_listed_op(od_wire_writer *writer, const od_schema *schema) {
  const uint64_t whole = od_wire_begin(writer, OD_PB_OP_LIST_OP);
  OD_TRY(put_op_def(writer, schema));
  od_wire_end(writer, whole);
  return OD_OK;
}

TF_API void TF_GraphGetOpDef(TF_Graph *graph, const char *op, TF_Buffer *out, TF_Status *status) {
  (void)graph;
  const od_schema *schema;
  od_wire_writer writer = {0};
  if (report(status, runtime_find_op(op, &schema))) {
    report(status, buffer_take(out, &writer, put_op_def(&writer, schema)));
  }
}

// An op is left out if the plugin that announces it cannot be loaded.
static od_status put_all_ops(od_wire_writer *writer) {
  od_context *context;
  od_list *names;
  OD_TRY(runtime_context(&context));
  OD_TRY(od_context_list_ops(context, &names));
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < names->count; i++) {
    const od_schema *schema;
    status = runtime_find_op_or_null(names->items[i], &schema);
    if (schema) status = put_listed_op(writer, schema);
  }
  od_list_free(names);
  return status;
}

TF_API TF_Buffer *TF_GetAllOpList(void) {
  od_wire_writer writer = {0};
  TF_Buffer *list;
  od_status_free(buffer_make(&writer, put_all_ops(&writer), &list));
  return list;
}

TF_API void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *out, TF_Status *status) {
  od_tensor *bytes;
  if (!acquire(&graph->lock, status)) return;
  const bool is_exported = report(status, od_graphdef_export(graph->core, &bytes));
  od_lock_release(&graph->lock);
  if (is_exported) report(status, buffer_fill(out, *(const od_string *)bytes->data));
  od_tensor_release(bytes);
}

TF_API void TF_OperationToNodeDef(TF_Operation *oper, TF_Buffer *out, TF_Status *status) {
  od_wire_writer writer = {0};
  if (!acquire(&oper->graph->lock, status)) return;
  report(status, buffer_take(out, &writer, put_node_def(&writer, oper->graph->core, oper->core)));
  od_lock_release(&oper->graph->lock);
}

TF_API void TF_GraphVersions(TF_Graph *graph, TF_Buffer *out, TF_Status *status) {
  (void)graph;
  od_wire_writer writer = {0};
  od_wire_put_number(&writer, OD_PB_VERSION_DEF_PRODUCER, OD_WIRE_VARINT, EXPORTED_PRODUCER);
  report(status, buffer_take(out, &writer, OD_OK));
}

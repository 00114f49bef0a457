#include "core/dispatch/rules.h"

static od_status require_plugin(catalog *known, const char *name) {
  const plugin *failed = NULL;
  for (int64_t i = 0; i < known->plugins.count; i++) {
    plugin *each = known->plugins.items[i];
    if (strcmp(plugin_name(each), name) != 0) continue;
    OD_TRY(catalog_load(known, each));
    if (each->state == OD_PLUGIN_READY) return OD_OK;
    if (each->failure && !failed) failed = each;
  }
  if (failed)
    return od_status_prefix(plugin_error(failed), "the lock chooses the plugin '%s'", name);
  return od_errorf(OD_FAILED_PRECONDITION,
                   "the lock chooses the plugin '%s', which is missing: name its file or its "
                   "folder, or tune again",
                   name);
}

od_status rules_load_plugins(dispatcher *source) {
  const od_dispatch_hooks *hooks = source->hooks;
  const char *name;
  for (int64_t i = 0; hooks->chosen_plugin && (name = hooks->chosen_plugin(hooks->user_data, i));
       i++) {
    OD_TRY(catalog_lock(source->catalog));
    OD_TRY(catalog_unlock(source->catalog, require_plugin(source->catalog, name)));
  }
  return OD_OK;
}

od_status rules_find(dispatcher *source, const bound_node *node, od_stream *stream,
                     rule_list *out_rules) {
  const od_dispatch_hooks *hooks = source->hooks;
  *out_rules = (rule_list){0};
  if (!hooks->find_rules || *node->label || node->op->schema.flags & OD_OP_STATEFUL) return OD_OK;
  const od_op_call call = {.struct_size = sizeof call,
                           .op = node->op->schema.name,
                           .attrs = node->attrs,
                           .attr_count = node->op->schema.attr_count,
                           .stream = stream};
  od_status status =
      hooks->find_rules(hooks->user_data, &call, &out_rules->items, &out_rules->count);
  if (status) return adopt_status(status);
  const char *present = "";
  for (int64_t i = 0; i < out_rules->count; i++) {
    const od_kernel_rule *rule = out_rules->items[i];
    if (rule->kind == OD_RULE_EXCLUDE || strcmp(rule->plugin, present) == 0) continue;
    OD_TRY(catalog_lock(source->catalog));
    OD_TRY(
        catalog_unlock(source->catalog, require_plugin(source->catalog, present = rule->plugin)));
  }
  return OD_OK;
}

bool rule_names(const od_kernel_rule *rule, const kernel_entry *entry) {
  return rule->priority == entry->def.priority &&
         strcmp(rule->plugin, plugin_name(entry->plugin)) == 0 &&
         strcmp(rule->cpu_features, entry->def.cpu_features) == 0;
}

bool rule_may_hold(const od_kernel_rule *rule, const bound_node *node) {
  bool may_hold = rule->kind != OD_RULE_EXCLUDE && rule->shape_count == node->input_count;
  for (int64_t i = 0; may_hold && i < node->input_count; i++) {
    may_hold = node_has_input(node, i)
                   ? rule->shapes[i].rank >= 0 &&
                         od_shapes_compatible(rule->shapes[i], node->inputs[i].shape)
                   : rule->shapes[i].rank < 0;
  }
  return may_hold;
}

bool node_has_known_shapes(const bound_node *node) {
  for (int64_t i = 0; i < node->input_count; i++) {
    if (node_has_input(node, i) && !od_shape_is_known(node->inputs[i].shape)) return false;
  }
  return true;
}

#include "sdk/tune/lab.h"

#include "sdk/lock/call_text.h"
#include "sdk/lock/lock_file.h"

kernel_name name_of_kernel(kernel_id kernel) {
  kernel_name name;
  snprintf(name.text, sizeof name.text, *kernel.cpu_features ? "%.64s (%.90s)" : "%.64s%s",
           kernel.plugin, kernel.cpu_features);
  return name;
}

static od_status find_rules(void *untyped, const od_op_call *call,
                            const od_kernel_rule *const **out_rules, int64_t *out_count) {
  lab *self = untyped;
  free(self->last_key);
  self->last_key = call_key(call);
  if (self->only_wants_key) return od_errorf(OD_CANCELLED, "only the key was wanted");
  rule_table_find(&self->rules, call, true, out_rules, out_count);
  return OD_OK;
}

typedef struct mapped_plugin {
  const char *name;
  char hash[HASH_TEXT_SIZE];
  struct mapped_plugin *next;
} mapped_plugin;

static od_status note_hash(void *untyped, const char *name, int file) {
  lab *self = untyped;
  mapped_plugin *added = ARENA_NEW(&self->memory, mapped_plugin, 1);
  if (!added) return od_out_of_memory();
  *added = (mapped_plugin){.name = arena_format(&self->memory, "%s", name), .next = self->mapped};
  OD_TRY(added->name ? hash_descriptor(file, added->hash) : od_out_of_memory());
  self->mapped = added;
  return OD_OK;
}

const char *lab_plugin_hash(const lab *self, const char *plugin) {
  const mapped_plugin *each = self->mapped;
  while (each && strcmp(each->name, plugin) != 0) each = each->next;
  return each ? each->hash : NULL;
}

od_status lab_open(const cli_options *options, lab *self) {
  self->options = options;
  const od_dispatch_hooks hooks = {.struct_size = sizeof hooks,
                                   .user_data = self,
                                   .find_rules = find_rules,
                                   .admit_plugin = note_hash};
  return open_context(options, &hooks, &self->context);
}

void lab_close(lab *self) {
  arena_free(&self->memory);
  od_context_release(self->context);
  arena_free(&self->rule_memory);
  free(self->exclusions);
  free(self->last_key);
}

bool lab_excludes(const lab *self, const char *op, kernel_id kernel) {
  for (const keyed_rule *each = self->exclusions; each < self->exclusions + self->exclusion_count;
       each++) {
    const kernel_id excluded = {each->rule.plugin, each->rule.cpu_features, each->rule.priority};
    if (strcmp(each->op, op) == 0 && is_same_kernel(excluded, kernel)) return true;
  }
  return false;
}

od_status lab_exclude(lab *self, const char *op, kernel_id kernel) {
  if (lab_excludes(self, op, kernel)) return OD_OK;
  keyed_rule *more =
      reallocarray(self->exclusions, (size_t)self->exclusion_count + 1, sizeof *more);
  if (!more) return od_out_of_memory();
  self->exclusions = more;
  more[self->exclusion_count++] =
      (keyed_rule){op,
                   op,
                   {sizeof(od_kernel_rule), OD_RULE_EXCLUDE, kernel.plugin, kernel.cpu_features,
                    kernel.priority, NULL, 0}};
  return lab_set_rules(self, NULL, 0);
}

od_status lab_set_rules(lab *self, const keyed_rule *rules, int64_t count) {
  arena_free(&self->rule_memory);
  self->rules = (rule_table){0};
  keyed_rule *all = ARENA_NEW(&self->rule_memory, keyed_rule, count + self->exclusion_count);
  if (!all) return od_out_of_memory();
  for (int64_t i = 0; i < count + self->exclusion_count; i++)
    all[i] = i < count ? rules[i] : self->exclusions[i - count];
  return rule_table_build(&self->rule_memory, all, count + self->exclusion_count, &self->rules);
}

static od_status copy_id(arena *memory, const od_kernel_info *info, kernel_id *out) {
  *out = (kernel_id){arena_format(memory, "%s", info->plugin),
                     arena_format(memory, "%s", info->cpu_features), info->priority};
  return out->plugin && out->cpu_features ? OD_OK : od_out_of_memory();
}

static od_status list_candidates(lab *self, const od_list *kernels, subject *out) {
  out->candidates = ARENA_NEW(&self->memory, kernel_id, kernels->count);
  if (!out->candidates) return od_out_of_memory();
  for (int64_t i = 0; i < kernels->count; i++) {
    const od_kernel_info *info = kernels->items[i];
    const bool serves = strcmp(info->device, device_kind_of(out->call.stream)) == 0 ||
                        strcmp(info->device, OD_DEVICE_ANY) == 0;
    if (!serves || *info->label) continue;
    kernel_id *added = &out->candidates[out->candidate_count], *same = out->candidates;
    OD_TRY(copy_id(&self->memory, info, added));
    while (!is_same_kernel(*same, *added)) same++;
    out->candidate_count += same == added;
  }
  return OD_OK;
}

// The core fills in the defaults and the inferred attributes, and shows them to the hook.
static od_status find_key(lab *self, subject *out) {
  od_list *kernels = NULL;
  free(self->last_key);
  self->last_key = NULL;
  const od_schema *schema;
  OD_TRY(od_context_find_op(self->context, out->call.op, &schema));
  if (schema->flags & OD_OP_STATEFUL) return OD_OK;
  self->only_wants_key = true;
  od_status status = od_context_explain_inputs(self->context, &out->call, out->inputs,
                                               out->recorded->input_count, &kernels);
  self->only_wants_key = false;
  od_list_free(kernels);
  if (od_status_code(status) != OD_CANCELLED) return status;
  od_status_free(status);
  out->key = self->last_key ? arena_format(&self->memory, "%s", self->last_key) : NULL;
  return OD_OK;
}

od_status subject_make(lab *self, const char *device, const recorded_call *call, subject *out) {
  *out =
      (subject){.recorded = call, .shapes = ARENA_NEW(&self->memory, od_shape, call->input_count)};
  if (!out->shapes) return od_out_of_memory();
  for (int64_t i = 0; i < call->input_count; i++) out->shapes[i] = call->inputs[i].shape;
  OD_TRY(recorded_call_bind(&self->memory, self->context, call, &out->call, &out->inputs));
  out->call.flags = OD_NO_FALLBACK;
  OD_TRY(od_context_stream(self->context, device, &out->call.stream));
  OD_TRY(find_key(self, out));
  od_list *kernels;
  OD_TRY(od_context_list_kernels(self->context, out->call.op, &kernels));
  od_status status = list_candidates(self, kernels, out);
  od_list_free(kernels);
  return status;
}

keyed_rule subject_rule(const subject *self, int32_t kind, kernel_id kernel) {
  return (keyed_rule){self->call.op,
                      self->key,
                      {sizeof(od_kernel_rule), kind, kernel.plugin, kernel.cpu_features,
                       kernel.priority, self->shapes, self->recorded->input_count}};
}

od_status subject_choice(lab *self, const subject *asked, const keyed_rule *rule,
                         kernel_id *out_kernel) {
  *out_kernel = (kernel_id){0};
  OD_TRY(lab_set_rules(self, rule, rule != NULL));
  od_list *kernels;
  OD_TRY(od_context_explain_inputs(self->context, &asked->call, asked->inputs,
                                   asked->recorded->input_count, &kernels));
  od_status status = OD_OK;
  for (int64_t i = 0; i < kernels->count; i++) {
    const od_kernel_info *info = kernels->items[i];
    if (!info->rejection) status = copy_id(&self->memory, info, out_kernel);
  }
  od_list_free(kernels);
  return status;
}

od_status lab_plugin_path(lab *self, const char *plugin, const char **out_path) {
  od_list *plugins;
  OD_TRY(od_context_list_plugins(self->context, 0, &plugins));
  *out_path = NULL;
  for (int pass = 0; pass < 2 && !*out_path; pass++) {
    for (int64_t i = 0; i < plugins->count && !*out_path; i++) {
      const od_plugin_info *info = plugins->items[i];
      if (strcmp(info->name, plugin) != 0 ||
          info->state != (pass ? OD_PLUGIN_DISCOVERED : OD_PLUGIN_READY))
        continue;
      *out_path = arena_format(&self->memory, "%s", info->path);
    }
  }
  od_list_free(plugins);
  return OD_OK;
}

// Describing an op's kernel entries, and why a selection passed over each.
#include "core/device/stream.h"
#include "core/dispatch/selection.h"
#include "core/op/attr.h"
#include "core/op/schema.h"

// For an entry that the selection did not choose.
static od_status append_rejection(selection *self, const kernel_entry *entry, text *why) {
  const rejection *found = self->rejections;
  while (found && found->entry != entry) found = found->earlier;
  const od_stream *stream = self->request.stream;
  if (found) {
    text_append(why, "%s", found->reason);
  } else if (!entry_serves(entry, stream) &&
             !(selection_may_fall_back(self) && entry_serves(entry, NULL))) {
    text_append(why, "the device is %s%s", device_kind(stream),
                entry_serves(entry, NULL) ? ", and fallback is forbidden" : "");
  } else {
    OD_TRY(selection_append_mismatch(self, entry, why));
  }
  return OD_OK;
}

// `verdict` is "" for a plain description.
static od_status describe_entry(arena *memory, const kernel_entry *entry, const char *verdict,
                                const char *reason, pointer_list *infos) {
  const od_kernel_def *def = &entry->def;
  text line = {0};
  text_append(&line, "%s on %s, priority %d", plugin_name(entry->plugin),
              strcmp(def->device, OD_DEVICE_ANY) == 0 ? "any device" : def->device, def->priority);
  if (*def->cpu_features) text_append(&line, ", with %s", def->cpu_features);
  if (*def->label) text_append(&line, ", label '%s'", def->label);
  if (*def->constraints) text_append(&line, ", for %s", def->constraints);
  text_append(&line, "%s%s", verdict, reason ? reason : "");
  od_kernel_info info = {.struct_size = sizeof info,
                         .priority = def->priority,
                         .plugin = plugin_name(entry->plugin),
                         .device = def->device,
                         .constraints = def->constraints,
                         .label = def->label,
                         .cpu_features = def->cpu_features,
                         .rejection = reason,
                         .summary = line.chars};
  const char **strings[] = {&info.plugin,       &info.device,  &info.constraints, &info.label,
                            &info.cpu_features, &info.summary, &info.rejection};
  bool copied = line.chars;
  for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
    if (*strings[i]) copied &= (*strings[i] = arena_text(memory, *strings[i])) != NULL;
  }
  text_free(&line);
  od_status flaw =
      constraints_parse(memory, def->constraints, &info.allowed_types, &info.allowed_type_count);
  if (flaw) info.allowed_type_count = 0;
  copied &= od_status_code(flaw) != OD_RESOURCE_EXHAUSTED;
  od_status_free(flaw);
  od_kernel_info *kept = copied ? arena_copy(memory, &info, 1, sizeof info) : NULL;
  return kept ? list_push(infos, kept) : od_out_of_memory();
}

// For a node whose shapes are not known.
static void append_pinned_shapes(const selection *self, const kernel_entry *entry, text *why) {
  enum { MOST_SHOWN = 3 };
  int count = 0;
  for (int64_t i = 0; i < self->rules.count && !self->rule; i++) {
    const od_kernel_rule *rule = self->rules.items[i];
    if (!rule_may_hold(rule, self->request.node) || !rule_names(rule, entry) ||
        ++count > MOST_SHOWN)
      continue;
    text_append(why, "%s", count == 1 ? "; the lock chooses it for" : ", and for");
    for (int64_t k = 0; k < rule->shape_count; k++) {
      if (rule->shapes[k].rank >= 0) text_append(why, " %s", od_shape_format(rule->shapes[k]).text);
    }
  }
  if (count > MOST_SHOWN) text_append(why, ", and %d more", count - MOST_SHOWN);
}

static od_status describe_verdict(selection *self, arena *memory, const kernel_entry *entry,
                                  bool precedes_chosen, pointer_list *infos) {
  const int32_t rule_kind = selection_rule_kind(self);
  const bool is_chosen = entry == self->chosen;
  text why = {0};
  od_status status = is_chosen ? OD_OK : append_rejection(self, entry, &why);
  if (is_chosen) {
    text_append(&why, " -- chosen%s%s%s", rule_kind ? " by the lock" : "",
                rule_kind == OD_RULE_UNFUSED ? ", unfused" : "",
                self->chosen_stream != self->request.stream ? ", as a fallback" : "");
  } else if (!why.length && precedes_chosen && !rule_kind &&
             !selection_has_reached(self, entry->plugin)) {
    text_append(&why, "no manifest announces it, and the host has not named its plugin");
  } else if (!why.length) {
    text_append(&why, "%s",
                precedes_chosen && rule_kind ? "the lock chooses another"
                                             : "the chosen kernel comes first");
  }
  if (self->kernel_memory) append_pinned_shapes(self, entry, &why);
  if (!status && !why.length) status = od_out_of_memory();
  if (!status) {
    status = is_chosen ? describe_entry(memory, entry, why.chars, NULL, infos)
                       : describe_entry(memory, entry, " -- rejected: ", why.chars, infos);
  }
  text_free(&why);
  return status;
}

static od_status describe_verdicts(selection *self, arena *memory, pointer_list *infos) {
  OD_TRY(read_kernel_entries(self->dispatcher, self->request.node->op, false, &self->entries,
                             &self->generation));
  bool precedes_chosen = true;
  for (int64_t i = 0; i < self->entries.count; i++) {
    const kernel_entry *entry = self->entries.items[i];
    precedes_chosen &= entry != self->chosen;
    OD_TRY(describe_verdict(self, memory, entry,
                            precedes_chosen && entry_serves(entry, self->chosen_stream), infos));
  }
  return OD_OK;
}

od_status selection_error(selection *self) {
  pointer_list infos = {0};
  od_status status = describe_verdicts(self, &self->notes, &infos);
  text message = {0};
  text_append(&message, "no kernel fits on %s", stream_device_name(self->request.stream));
  const char *separator = " with ";
  for (int64_t i = 0; i < self->request.node->op->schema.attr_count; i++) {
    const od_attr *attr = &self->request.node->attrs[i];
    if (attr_item_kind(attr->kind) != OD_ATTR_TYPE) continue;
    text_append(&message, "%s%s=", separator, attr->name);
    attr_append_items(attr, &message);
    separator = ", ";
  }
  text_append(&message, infos.count ? ". The candidates:" : ": no plugin has any for this op");
  for (int64_t i = 0; i < infos.count; i++) {
    text_append(&message, "\n  %s", ((const od_kernel_info *)infos.items[i])->summary);
  }
  list_free(&infos);
  if (!status) return text_to_error(&message, OD_NOT_FOUND);
  text_free(&message);
  return status;
}

od_status explain_kernels(dispatcher *source, arena *memory, const kernel_request *request,
                          bool is_complete, pointer_list *out_infos) {
  selection self = {.dispatcher = source, .request = *request};
  self.kernel_memory = is_complete ? &self.notes : NULL;
  od_status status = selection_run(&self);
  return selection_end(&self, status ? status : describe_verdicts(&self, memory, out_infos));
}

od_status describe_kernels(dispatcher *source, arena *memory, const op *definition,
                           pointer_list *out_infos) {
  pointer_list entries = {0};
  uint64_t generation;
  od_status status = read_kernel_entries(source, definition, false, &entries, &generation);
  for (int64_t i = 0; !status && i < entries.count; i++) {
    status = describe_entry(memory, entries.items[i], "", NULL, out_infos);
  }
  list_free(&entries);
  return status;
}

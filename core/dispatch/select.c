#include "core/dispatch/select.h"

#include "core/context.h"
#include "core/device/stream.h"
#include "core/op/attr.h"
#include "core/op/schema.h"

typedef struct selection {
  od_context *context;
  const bound_node *node;
  od_stream *stream;
  bool may_fall_back;
  arena *kernel_memory;  // Null to judge without running Create_fns.

  arena notes;
  pointer_list rows;
  uint64_t generation;
  const char **rejections;  // For each row; null if it was chosen, or not reached.
  const kernel_row *chosen;
  kernel *kernel;
  bool table_changed;  // A plugin was loaded, so the rows must be read again.
} selection;

static const char *device_kind(const od_stream *stream) {
  return stream ? stream->device->kind : OD_DEVICE_CPU;
}

static od_status append_type_mismatch(selection *self, const kernel_row *row, text *why) {
  const od_attr *lists;
  int64_t count;
  OD_TRY(constraints_parse(&self->notes, row->def.constraints, &lists, &count));
  for (int64_t i = 0; i < count; i++) {
    const od_attr *actual = node_attr(self->node, lists[i].name);
    for (int64_t j = 0; actual->kind && j < attr_item_count(actual); j++) {
      const od_dtype *dtype = (const od_dtype *)attr_items(actual) + j;
      if (attr_list_has(&lists[i], dtype)) continue;
      text_append(why, "%s is %s", lists[i].name, od_dtype_name(*dtype));
      return why->length ? OD_OK : od_out_of_memory();
    }
  }
  return OD_OK;
}

// Leaves `why` empty if the row fits the node, whatever the device.
static od_status append_mismatch(selection *self, const kernel_row *row, text *why) {
  const od_kernel_def *def = &row->def;
  const od_string missing =
      cpu_missing_feature(self->context->catalog.cpu_features, def->cpu_features);
  if (strcmp(def->label, self->node->label) != 0) {
    text_append(why, "the node's label is '%s'", self->node->label);
  } else if (missing.size) {
    text_append(why, "the CPU feature %.*s is absent or disabled", (int)missing.size, missing.data);
  } else {
    od_status flaw = kernel_def_check(def, &self->node->op->schema);
    if (!flaw) return append_type_mismatch(self, row, why);
    if (flaw->code == OD_RESOURCE_EXHAUSTED) return flaw;
    text_append(why, "%s", flaw->message);
    od_status_free(flaw);
  }
  return why->length ? OD_OK : od_out_of_memory();
}

static od_status load_announcer(selection *self, plugin *announcer, text *why) {
  catalog *known = context_lock(self->context);
  const bool is_listed = !atomic_load(&announcer->is_retired);
  self->table_changed = !is_listed || !announcer->failure;
  if (self->table_changed)
    return context_unlock(self->context, is_listed ? catalog_load(known, announcer) : OD_OK);
  text_append(why, "%s is %s: %s", announcer->path,
              announcer->condition == OD_PLUGIN_REFUSED ? "refused" : "unavailable",
              announcer->failure->message);
  return context_unlock(self->context, OD_OK);
}

static od_status try_row(selection *self, const kernel_row *row, od_stream *stream, text *why) {
  OD_TRY(append_mismatch(self, row, why));
  if (why->length) return OD_OK;
  if (row_is_announced(row)) return load_announcer(self, row->plugin, why);
  od_status status = self->kernel_memory ? kernel_create(self->context, self->kernel_memory, row,
                                                         self->node, stream, &self->kernel)
                                         : OD_OK;
  if (!status) self->chosen = row;
  if (od_status_code(status) != OD_UNIMPLEMENTED) return status;
  text_append(why, "its Create_fn declined: %s", status->message);
  od_status_free(status);
  return OD_OK;
}

static bool row_serves(const kernel_row *row, const od_stream *stream) {
  return strcmp(row->def.device, device_kind(stream)) == 0 ||
         strcmp(row->def.device, OD_DEVICE_ANY) == 0;
}

static od_status try_rows_on(selection *self, od_stream *stream) {
  for (int64_t i = 0; !self->chosen && !self->table_changed && i < self->rows.count; i++) {
    if (!row_serves(self->rows.items[i], stream)) continue;
    text why = {0};
    od_status status = try_row(self, self->rows.items[i], stream, &why);
    self->rejections[i] = why.length ? arena_text(&self->notes, why.chars) : NULL;
    if (!status && why.length && !self->rejections[i]) status = od_out_of_memory();
    text_free(&why);
    OD_TRY(status);
  }
  return OD_OK;
}

static od_status read_rows(od_context *context, const op *definition, pointer_list *rows,
                           uint64_t *out_generation) {
  const op_entry *entry = definition->entry;
  rows->count = 0;
  context_lock(context);
  *out_generation = atomic_load(&entry->generation);
  if (entry->definition == definition ||
      (entry->definition && schemas_agree(&entry->definition->schema, &definition->schema))) {
    return context_unlock(context, registry_ranked_rows(entry, rows));
  }
  return context_unlock(context, od_errorf(OD_ABORTED, "its plugin was unloaded meanwhile"));
}

static od_status run_selection(selection *self) {
  do {
    self->table_changed = false;
    OD_TRY(read_rows(self->context, self->node->op, &self->rows, &self->generation));
    self->rejections = ARENA_NEW(&self->notes, const char *, self->rows.count);
    if (!self->rejections) return od_out_of_memory();
    OD_TRY(try_rows_on(self, self->stream));
    if (self->may_fall_back) OD_TRY(try_rows_on(self, NULL));
    if (self->chosen || self->table_changed) continue;
    catalog *known = context_lock(self->context);
    OD_TRY(context_unlock(self->context, catalog_load_unannounced(known, &self->table_changed)));
  } while (self->table_changed);
  return OD_OK;
}

// For a row that the selection did not choose. Leaves `why` as it is if it rejected the row.
static od_status append_rejection(selection *self, int64_t index, text *why) {
  const kernel_row *row = self->rows.items[index];
  if (self->rejections[index]) {
    text_append(why, "%s", self->rejections[index]);
  } else if (!row_serves(row, self->stream) && !(self->may_fall_back && row_serves(row, NULL))) {
    text_append(why, "the device is %s%s", device_kind(self->stream),
                row_serves(row, NULL) ? ", and fallback is forbidden" : "");
  } else {
    OD_TRY(append_mismatch(self, row, why));
    if (!why->length) text_append(why, "the chosen kernel comes first");
  }
  return why->length ? OD_OK : od_out_of_memory();
}

// `verdict` is "" for a plain description.
static od_status describe_row(arena *memory, const kernel_row *row, const char *verdict,
                              const char *rejection, pointer_list *infos) {
  const od_kernel_def *def = &row->def;
  text line = {0};
  text_append(&line, "%s on %s, priority %d", row->plugin->name,
              strcmp(def->device, OD_DEVICE_ANY) == 0 ? "any device" : def->device, def->priority);
  if (*def->cpu_features) text_append(&line, ", with %s", def->cpu_features);
  if (*def->label) text_append(&line, ", label '%s'", def->label);
  if (*def->constraints) text_append(&line, ", for %s", def->constraints);
  text_append(&line, "%s%s", verdict, rejection ? rejection : "");
  od_kernel_info info = {.struct_size = sizeof info,
                         .priority = def->priority,
                         .plugin = row->plugin->name,
                         .device = def->device,
                         .constraints = def->constraints,
                         .label = def->label,
                         .cpu_features = def->cpu_features,
                         .rejection = rejection,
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

static od_status describe_verdicts(selection *self, arena *memory, pointer_list *infos) {
  for (int64_t i = 0; i < self->rows.count; i++) {
    const kernel_row *row = self->rows.items[i];
    const char *verdict = " -- rejected: ";
    text why = {0};
    od_status status = OD_OK;
    if (self->chosen && row == self->chosen) {
      verdict = row_serves(row, self->stream) ? " -- chosen" : " -- chosen, as a fallback";
    } else {
      status = append_rejection(self, i, &why);
    }
    if (!status) status = describe_row(memory, row, verdict, why.chars, infos);
    text_free(&why);
    OD_TRY(status);
  }
  return OD_OK;
}

static od_status no_kernel_error(selection *self) {
  pointer_list infos = {0};
  od_status status = describe_verdicts(self, &self->notes, &infos);
  text message = {0};
  text_append(&message, "no kernel fits on %s", stream_device_name(self->stream));
  const char *separator = " with ";
  for (int64_t i = 0; i < self->node->op->schema.attr_count; i++) {
    const od_attr *attr = &self->node->attrs[i];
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

static selection begin_selection(od_context *context, const bound_node *bound, od_stream *stream,
                                 uint32_t flags) {
  return (selection){.context = context,
                     .node = bound,
                     .stream = stream,
                     .may_fall_back = stream && !(flags & OD_NO_FALLBACK)};
}

static od_status end_selection(selection *self, od_status status) {
  list_free(&self->rows);
  arena_free(&self->notes);
  return status;
}

od_status select_kernel(od_context *context, arena *memory, const bound_node *bound,
                        od_stream *stream, uint32_t flags, kernel **out_kernel) {
  selection self = begin_selection(context, bound, stream, flags);
  self.kernel_memory = memory;
  od_status status = run_selection(&self);
  if (!status && !self.chosen) status = no_kernel_error(&self);
  if (!status) {
    self.kernel->choice.is_fallback = self.kernel->stream != stream;
    self.kernel->generation = self.generation;
    *out_kernel = self.kernel;
  }
  return end_selection(&self, status);
}

od_status select_row(od_context *context, const bound_node *bound, uint32_t flags,
                     od_stream **stream, const kernel_row **out_row) {
  selection self = begin_selection(context, bound, *stream, flags);
  od_status status = run_selection(&self);
  *out_row = status ? NULL : self.chosen;
  if (*out_row && !row_serves(*out_row, *stream)) *stream = NULL;
  return end_selection(&self, status);
}

od_status explain_rows(od_context *context, arena *memory, const bound_node *bound,
                       bool is_complete, od_stream *stream, uint32_t flags,
                       pointer_list *out_infos) {
  selection self = begin_selection(context, bound, stream, flags);
  self.kernel_memory = is_complete ? &self.notes : NULL;
  od_status status = run_selection(&self);
  return end_selection(&self, status ? status : describe_verdicts(&self, memory, out_infos));
}

od_status describe_rows(od_context *context, arena *memory, const op *definition,
                        pointer_list *out_infos) {
  pointer_list rows = {0};
  uint64_t generation;
  od_status status = read_rows(context, definition, &rows, &generation);
  for (int64_t i = 0; !status && i < rows.count; i++) {
    status = describe_row(memory, rows.items[i], "", NULL, out_infos);
  }
  list_free(&rows);
  return status;
}
